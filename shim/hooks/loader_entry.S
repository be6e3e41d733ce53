/* dlsym and dlopen look at their return address, so the real one must be reached by a jump. Each
 * entry gives a C function its two arguments and the return address, asks it who is to answer, and
 * jumps there with the arguments as they came. */

.macro ENTRY name, chooser
    .text
    .globl \name
    .type \name, %function
    .p2align 4
\name:
    .cfi_startproc
#if defined(__x86_64__)
    .byte 0xf3, 0x0f, 0x1e, 0xfa /* endbr64 */
    sub $24, %rsp
    .cfi_adjust_cfa_offset 24
    mov %rdi, (%rsp)
    mov %rsi, 8(%rsp)
    mov 24(%rsp), %rdx
    call \chooser
    mov (%rsp), %rdi
    mov 8(%rsp), %rsi
    add $24, %rsp
    .cfi_adjust_cfa_offset -24
    jmp *%rax
#elif defined(__aarch64__)
    hint 34 /* bti c */
    stp x29, x30, [sp, -32]!
    .cfi_def_cfa_offset 32
    .cfi_offset 29, -32
    .cfi_offset 30, -24
    mov x29, sp
    stp x0, x1, [sp, 16]
    mov x2, x30
    bl \chooser
    mov x16, x0
    ldp x0, x1, [sp, 16]
    ldp x29, x30, [sp], 32
    .cfi_restore 29
    .cfi_restore 30
    .cfi_def_cfa_offset 0
    br x16
#endif
    .cfi_endproc
    .size \name, . - \name
.endm

ENTRY dlsym, choose_dlsym
ENTRY dlopen, choose_dlopen

.section .note.GNU-stack, "", %progbits
