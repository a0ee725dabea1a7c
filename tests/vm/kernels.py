# SPDX-License-Identifier: GPL-2.0-or-later
"""kernels.py [NAME...] fetches Debian's kernels for the guests, once, into the user's cache.

"arm64" comes with the programs that its tests run and the libraries for a cross build. All of it
is from the Debian mirrors that apt uses here. On Ubuntu, name such mirrors in IOLAT_DEBIAN_MIRROR
and IOLAT_DEBIAN_SECURITY_MIRROR.
"""

import lzma
import os
import re
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "iolat-kernels"
KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
BOOT_MODULES = ("virtio_pci", "virtio_console", "9pnet_virtio", "9p", "overlay", "configfs")
ENV = {**os.environ, "PATH": os.environ["PATH"] + ":/usr/sbin:/sbin"}
ARM64_PROGRAMS = (
    "base-files bash busybox-static coreutils dash dmsetup e2fsprogs fdisk findutils fio grep kmod "
    "mdadm mount procps sed util-linux"
)


@dataclass(frozen=True)
class Kernel:
    suite: str
    package: str  # a pattern for its name, without the architecture
    arch: str = "amd64"


def series(version: str) -> str:
    return rf"linux-image-{re.escape(version)}\.[0-9]+(-[0-9]+|\+deb[0-9]+)"


KERNELS = {
    "5.10": Kernel("bullseye", series("5.10")),
    "6.1": Kernel("bookworm", series("6.1")),
    "6.12": Kernel("bookworm", series("6.12")),
    "newest": Kernel("sid", r"linux-binary-[0-9.]+\+deb[0-9]+"),
    "arm64": Kernel("bookworm", series("6.1"), "arm64"),
}


def run(*words: str | Path, cwd: Path | None = None) -> str:
    done = subprocess.run(words, cwd=cwd, env=ENV, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"{words[0]} failed: {done.stderr}")
    return done.stdout


def mirror(label: str, variable: str) -> str:
    known = run("apt-get", "indextargets", "--format", "$(REPO_URI)", f"Label: {label}").split()
    found = os.environ.get(variable) or next(iter(known), None)
    if not found:
        sys.exit(f"apt knows no {label} mirror: run apt-get update, or set {variable}")
    return found


def private_apt(kernel: Kernel, work: Path) -> list[str]:
    """Options that point apt at lists of our own, leaving the machine's alone."""
    suites = [(mirror("Debian", "IOLAT_DEBIAN_MIRROR"), kernel.suite)]
    if kernel.suite == "bookworm":
        security = mirror("Debian-Security", "IOLAT_DEBIAN_SECURITY_MIRROR")
        suites.append((security, "bookworm-security"))
    (work / "lists/partial").mkdir(parents=True)
    (work / "status").touch()
    (work / "sources.list").write_text(
        "".join(f"deb [signed-by={KEYRING}] {uri} {suite} main\n" for uri, suite in suites)
    )
    settings = {
        "APT::Architecture": kernel.arch,
        "APT::Architectures": kernel.arch,
        "APT::Install-Recommends": "false",
        "Debug::NoLocking": "true",
        "Dir::Etc::sourcelist": work / "sources.list",
        "Dir::Etc::sourceparts": "-",
        "Dir::State::lists": work / "lists",
        "Dir::State::status": work / "status",
        "Dir::Cache": work,
    }
    options = [f"-o{key}={value}" for key, value in settings.items()]
    run("apt-get", *options, "update")
    return options


def unpack(packages: Path, tree: Path) -> None:
    for package in packages.glob("*.deb"):
        run("dpkg-deb", "-x", package, tree)


def fetch(name: str, work: Path) -> None:
    kernel = KERNELS[name]
    apt = private_apt(kernel, work)
    pattern = f"^{kernel.package}-{kernel.arch}$"
    listed = run("apt-cache", *apt, "search", "--names-only", pattern).splitlines()
    found = [package for line in listed if re.match(pattern, package := line.split()[0])]
    if not found:
        sys.exit(f"the mirrors have no package like {pattern}")
    package = max(found, key=lambda package: [int(n) for n in re.findall(r"\d+", package)])
    print(f"Fetching {package} into {CACHE}", flush=True)
    # Newer releases cut the kernel into three packages.
    parts = {package.replace("-binary-", f"-{part}-") for part in ("binary", "modules", "base")}
    run("apt-get", *apt, "download", *parts, cwd=work)
    tree = work / name
    unpack(work, tree)
    if not (tree / "lib").exists():
        (tree / "lib").symlink_to("usr/lib")
    run("depmod", "-b", tree, release(tree))
    if kernel.arch == "arm64":
        libraries = run(ROOT / "scripts/install-deps", "--list", "libraries").split()
        (work / "archives/partial").mkdir(parents=True, exist_ok=True)
        run(
            "apt-get", *apt, "install", "-y", "--download-only", *ARM64_PROGRAMS.split(), *libraries
        )
        unpack(work / "archives", tree / "root")
    tree.rename(CACHE / name)  # last, so that a broken download is never taken for a kernel


def image(tree: Path) -> Path:
    return next(path for path in tree.rglob("vmlinuz*") if path.is_file())


def release(tree: Path) -> str:
    return next((tree / "lib/modules").iterdir()).name


def write_initrd(tree: Path, target: Path) -> None:
    """Busybox, init.sh, and the modules that it takes to mount this machine's files."""
    modules: dict[Path, None] = {}
    for name in BOOT_MODULES:
        steps = run("modprobe", "-d", tree, "-S", release(tree), "--show-depends", name)
        modules.update((Path(p), None) for p in re.findall(r"^insmod (\S+)", steps, re.MULTILINE))
    with tempfile.TemporaryDirectory() as name, target.open("wb") as archive:
        root = Path(name)
        busybox = shutil.which("busybox", path=f"{tree}/root/bin:{ENV['PATH']}")
        shutil.copy(busybox or sys.exit("busybox-static is missing"), root)
        shutil.copy(Path(__file__).with_name("init.sh"), root / "init")
        for number, module in enumerate(modules):
            data = module.read_bytes()
            plain = lzma.decompress(data) if module.suffix == ".xz" else data
            (root / f"{number:02}.ko").write_bytes(plain)
        listing = "\n".join(os.listdir(root)).encode()
        cpio = ["cpio", "--create", "--format=newc", "--quiet"]
        subprocess.run(cpio, cwd=root, input=listing, stdout=archive, check=True)


def main() -> None:
    CACHE.mkdir(parents=True, exist_ok=True)
    for name in sys.argv[1:] or KERNELS:
        if not (CACHE / name).exists():
            with tempfile.TemporaryDirectory(dir=CACHE) as work:
                fetch(name, Path(work))


if __name__ == "__main__":
    main()
