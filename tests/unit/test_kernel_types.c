/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Look-ups in the types of kernels that no guest runs. */
#include <bpf/btf.h>

#include "loader/kernel.h"
#include "unit.h"

/* Until 5.18, a SCSI command began with a request that had a result of its own. */
static void a_direct_member_comes_before_a_nested_one(void **state)
{
	struct btf *btf = btf__new_empty();
	int integer = btf__add_int(btf, "int", 4, BTF_INT_SIGNED);
	int request = btf__add_struct(btf, "scsi_request", 12);

	btf__add_field(btf, "cmd_len", integer, 0, 0);
	btf__add_field(btf, "result", integer, 32, 0);
	btf__add_field(btf, "resid_len", integer, 64, 0);
	btf__add_struct(btf, "scsi_cmnd", 20);
	btf__add_field(btf, "req", request, 0, 0);
	btf__add_field(btf, "underflow", integer, 96, 0);
	btf__add_field(btf, "result", integer, 128, 0);

	assert_int_equal(kernel_member_offset(btf, "scsi_cmnd", "result"), 16);
	assert_int_equal(kernel_member_offset(btf, "scsi_cmnd", "resid_len"), 8);
	assert_true(kernel_member_offset(btf, "scsi_cmnd", "status") < 0);
	assert_true(kernel_member_offset(btf, "nvme_request", "status") < 0);
	btf__free(btf);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_direct_member_comes_before_a_nested_one),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
