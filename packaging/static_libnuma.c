/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * For `make static`. libnuma's parser of node lists can look up the name of a host, which would
 * link in a resolver that a static program cannot use. iolat never calls that parser.
 */
#include <netdb.h>

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int getaddrinfo(const char *node, const char *service, const struct addrinfo *hints,
		struct addrinfo **result)
{
	return EAI_FAIL;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
void freeaddrinfo(struct addrinfo *result)
{
}
