// SPDX-License-Identifier: GPL-2.0-only
/*
 * The control page, which a thread shares with the scheduler. The thread holds one reference to
 * it, and each mapping another: a mapping outlives its thread if the process goes on.
 */
#include <linux/gfp.h>
#include <linux/mm.h>

#include "ctrl.h"

static void mapping_open(struct vm_area_struct *vma)
{
	get_page(vma->vm_private_data);
}

static void mapping_close(struct vm_area_struct *vma)
{
	put_page(vma->vm_private_data);
}

/* The mapping is private, so once write-protected it would be copied at the next write. */
static int mapping_mprotect(struct vm_area_struct *vma, unsigned long start, unsigned long end,
			    unsigned long flags)
{
	if ((flags ^ vma->vm_flags) & VM_ACCESS_FLAGS)
		return litmus_refuse(-EACCES, "the control page's protection cannot change");
	return 0;
}

static const struct vm_operations_struct mapping_ops = {
	.open = mapping_open,
	.close = mapping_close,
	.mprotect = mapping_mprotect,
};

static struct page *own_page(void)
{
	struct page *page;

	if (current->litmus->ctrl)
		return virt_to_page(current->litmus->ctrl);
	page = alloc_page(GFP_KERNEL_ACCOUNT | __GFP_ZERO);
	if (page)
		litmus_set_control_page(page_address(page));
	return page;
}

/*
 * liblitmus asks for a private mapping, and needs it to act as a shared one. So the page goes in
 * writable from the start, as a bare frame that memory management has no reason to touch.
 */
int litmus_ctrl_mmap(struct file *file, struct vm_area_struct *vma)
{
	struct page *page;
	int err;

	if (vma_pages(vma) != 1 || vma->vm_pgoff || vma->vm_flags & VM_MAYSHARE)
		return litmus_refuse(-EINVAL,
				     "map the control page as one private page at offset 0");
	page = own_page();
	if (!page)
		return -ENOMEM;

	vm_flags_set(vma, VM_DONTCOPY);
	err = remap_pfn_range(vma, vma->vm_start, page_to_pfn(page), PAGE_SIZE,
			      vm_get_page_prot(vma->vm_flags | VM_SHARED));
	if (err)
		return err;
	vma->vm_private_data = page;
	vma->vm_ops = &mapping_ops;
	mapping_open(vma);
	return 0;
}

/* The new program has no mapping through which it could end a non-preemptive section. */
void litmus_ctrl_exec(void)
{
	struct control_page *ctrl = current->litmus->ctrl;

	if (!ctrl)
		return;
	litmus_set_control_page(NULL);
	put_page(virt_to_page(ctrl));
}

void litmus_ctrl_free(struct litmus_task *lt)
{
	if (lt->ctrl)
		put_page(virt_to_page(lt->ctrl));
}
