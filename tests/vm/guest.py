# SPDX-License-Identifier: GPL-2.0-or-later
"""A QEMU guest that runs scripts one after another. It has no network, and none of our disks."""

import os
import select
import subprocess
import warnings
from dataclasses import dataclass
from pathlib import Path

import kernels

BOOT_SECONDS = 120
BOOT_TRIES = 3
DISK_BYTES = 1 << 30
NVME_BAD_SECTOR = 1_900_000

# NVMe disks. "single" stores data, but reads of one sector fail. "null1" and "null2" store nothing,
# and nor does "multipath", which has two paths.
NVME = f"""
-blockdev node-name=single,driver=blkdebug,image=image,inject-error.0.event=none,\
inject-error.0.iotype=read,inject-error.0.errno=5,inject-error.0.sector={NVME_BAD_SECTOR}
-device nvme,serial=single,drive=single
-blockdev node-name=null1,driver=null-co,size={DISK_BYTES},read-zeroes=on
-device nvme,serial=null1,drive=null1
-blockdev node-name=null2,driver=null-co,size={DISK_BYTES},read-zeroes=on
-device nvme,serial=null2,drive=null2
-blockdev node-name=shared,driver=null-co,size={DISK_BYTES},read-zeroes=on
-device nvme-subsys,id=subsystem,nqn=multipath
-device nvme,serial=multipath,subsys=subsystem
-device nvme,serial=multipath,subsys=subsystem
-device nvme-ns,drive=shared,nsid=1,shared=on
"""


# Always emulated: a nested machine can offer a /dev/kvm that boots nothing.
X86 = "qemu-system-x86_64 -cpu Westmere"
ARM64 = "qemu-system-aarch64 -machine virt -cpu cortex-a72"
THREADS = "-accel tcg,thread=multi"
TWO_NODES = " ".join(
    f"-object memory-backend-ram,id=memory{n},size=1G -numa node,memdev=memory{n},cpus={cpus}"
    for n, cpus in enumerate(("0-3", "4-7"))
)


@dataclass(frozen=True)
class Setup:
    kernel: str  # in kernels.KERNELS
    qemu: str = f"{X86} {THREADS} -smp 2"
    console: str = "ttyS0"
    build: Path = kernels.ROOT / "build"  # has the programs that run on this machine


SETUPS = {
    **{name: Setup(name) for name in ("5.10", "6.1", "6.12", "newest")},
    "arm64": Setup("arm64", f"{ARM64} {THREADS} -smp 2", "ttyAMA0", kernels.ROOT / "build/arm64"),
    "8cpu": Setup("6.12", f"{X86} {THREADS} -smp 8,sockets=2 {TWO_NODES}"),
    # Its clock advances 1 ns for each instruction, so a time there is a count of instructions.
    "counting": Setup("6.12", f"{X86} -accel tcg -icount shift=0,sleep=off -smp 1"),
}


class Guest:
    """`share` is the one folder that the guest can write to; it has the same path there."""

    def __init__(self, name: str, share: Path) -> None:
        self.setup = SETUPS[name]
        self.tree, self.share = kernels.CACHE / self.setup.kernel, share
        self.qemu: subprocess.Popen[bytes] | None = None
        if not self.tree.exists():
            raise FileNotFoundError(f"no kernel in {self.tree}; make check-kernels fetches it")
        kernels.write_initrd(self.tree, share / "initrd")

    def __enter__(self) -> "Guest":
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def stop(self) -> None:
        if self.qemu:
            self.qemu.kill()
            self.qemu.communicate()
        self.qemu = None

    def run(self, script: bytes, timeout: float) -> tuple[int, bytes, bytes]:
        """Returns status, output and errors. Boots on first use, and after a script that hung."""
        try:
            if not self.qemu:
                self._boot()
            assert self.qemu and self.qemu.stdin
            self.qemu.stdin.write(script + b"\0")
            return self._answer(timeout)
        except BaseException:
            self.stop()
            raise

    def _boot(self) -> None:
        """An emulated boot now and then hangs. Nothing of iolat or of a test has run by then."""
        for tries_left in reversed(range(BOOT_TRIES)):
            self._start_qemu()
            try:
                self._answer(BOOT_SECONDS)
                return
            except TimeoutError as error:
                if not tries_left:
                    raise
                warnings.warn(f"booting again: {error}", stacklevel=1)
                self.stop()

    def _start_qemu(self) -> None:
        kernel_options = (
            f"console={self.setup.console} quiet panic=-1 mitigations=off tsc=reliable "
            "cryptomgr.notests maxcpus=1 "  # init.sh starts the other CPUs
            # With fixed addresses, QEMU translates each program once and not at every start.
            "norandmaps rcupdate.rcu_expedited=1 init_on_alloc=0 "
            f"tree={self.tree} project={kernels.ROOT} share={self.share} "
            f"witness={self.setup.build}/witness/witness"
        )
        image = self.share / "nvme.img"
        image.touch()
        os.truncate(image, DISK_BYTES)
        mapping = "security_model=none,multidevs=remap"
        self.qemu = subprocess.Popen(
            [
                *f"{self.setup.qemu} -m 2G -nodefaults -no-reboot".split(),
                *("-blockdev", f"node-name=image,driver=file,filename={image},cache.no-flush=on"),
                *f"-display none -nic none {NVME}".split(),
                *("-serial", f"file:{self.share}/console"),
                *("-chardev", "stdio,id=agent", "-device", "virtio-serial"),
                *("-device", "virtserialport,chardev=agent"),
                *("-kernel", str(kernels.image(self.tree))),
                *("-initrd", f"{self.share}/initrd", "-append", kernel_options),
                *("-virtfs", f"local,path=/,mount_tag=host,readonly=on,{mapping}"),
                *("-virtfs", f"local,path={self.share},mount_tag=share,{mapping}"),
            ],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
        )

    def _answer(self, timeout: float) -> tuple[int, bytes, bytes]:
        assert self.qemu and self.qemu.stdout
        answer = b""
        while answer.count(0) < 3:
            readable = select.select([self.qemu.stdout], [], [], timeout)[0]
            more = self.qemu.stdout.read(1 << 20) if readable else b""
            if not more:
                console = (self.share / "console").read_text(errors="replace")[-3000:]
                raise TimeoutError(f"the guest does not answer; its console ends:\n{console}")
            answer += more
        status, out, err, _ = answer.split(b"\0")
        return int(status), out, err
