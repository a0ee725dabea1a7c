/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * For `make static`. The libelf.a of elfutils 0.192, as in Debian 13, calls these two functions and
 * does not contain them. They set up and free a tree in zeroed memory, which only
 * elf_getdata_rawchunk() fills. libbpf never calls that, so there is nothing for them to do.
 */
void eu_search_tree_init(void *tree);
void eu_search_tree_fini(void *tree, void (*free_node)(void *));

__attribute__((weak)) void eu_search_tree_init(void *tree)
{
}

__attribute__((weak)) void eu_search_tree_fini(void *tree, void (*free_node)(void *))
{
}
