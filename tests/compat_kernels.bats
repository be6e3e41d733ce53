#!/usr/bin/env bats
# Which kernels are known. For each launch the spy prints `known`, or else the kernel's name.
load helpers
load helpers/paging

GEMM=nvjet_sm90_tst_64x8_64x16_2x1_v_bz_TNT
REDUCE=_ZN2at6native13reduce_kernelILi512ELi1EEEvT1_

setup() {
    paging_setup
    MOCKS=$BUILD/tests/compat
    SHIM=$MOCKS/spy.so
    cp "$MOCKS/cublas.so" libcublas.so.13
    mock libtorch_cuda.so extension.so
}

mock() {
    local path
    for path; do install -D "$MOCKS/launcher.so" "$path"; done
}

# judged WORDS STEP...: see tests/programs/cuda/compat_kernels.c.
judged() {
    quietly_gives "$1" compat_kernels overflow "${@:2}"
}

# only_from LIBRARY NAME...: each is known when that library launches it, and not when another does.
only_from() {
    local name steps=() known=()
    for name in "${@:2}"; do steps+=(launch "$name") && known+=(known); done
    mock "$1"
    judged "${known[*]}" from "./$1" "${steps[@]}"
    never_from extension.so "${@:2}"
}

never_from() {
    local name steps=()
    for name in "${@:2}"; do steps+=(launch "$name"); done
    mock "$1"
    judged "${*:2}" from "./$1" "${steps[@]}"
}

@test "ATen's kernels are known, but not from an extension, nor those that follow pointers" {
    only_from libtorch_cuda.so "$REDUCE" abs_vectorized4_kernel \
        _ZN2at6native13_GLOBAL__N__a25multi_tensor_apply_kernelINS1_18TensorListMetadataILi1EEEEEvT_ \
        _ZN13_GLOBAL__N__a20softmax_warp_forwardIfEEvPT_ _ZN13pytorch_flash16flash_fwd_kernelIiEEvv \
        _ZN14at_cuda_detail3cub6detail4scan16DeviceScanKernelIiEEvT_
    never_from libtorch_cuda.so _ZN2at6native6detail21chunk_cat_cuda_kernelIffEEvPPT0_ \
        _ZN2at6native25multi_tensor_apply_kernelINS1_12DevArrayPackEEEvT_ \
        _ZN2at6native19CatArrayBatchedCopyIfEEvPNS_17CatArrInputTensorIT_EE \
        _ZN7cutlass13device_kernelI25enable_3x_kernel_for_sm9xI17GroupProblemShapeEEEvv \
        _ZN2at6native10new_kernelEv _ZN14at_cuda_detail3cub17BatchMemcpyKernelEv
}

@test "a name that is cut short, or too long to read, is unknown" {
    never_from libtorch_cuda.so _Z _ZN _ZN2at6native99reduce_kernel _Z99999999999999999999999x \
        "_ZN2at6native2000$(printf 'x%.0s' {1..1988})_layer_norm_Ev" "$(printf 'x%.0s' {1..300})_kernel"
}

@test "a ggml copy that reads its destination from a table is unknown" {
    only_from libggml-cuda.so _Z7cpy_fltIXadL_Z3onePKcPcEEEvS1_S2_iii
    never_from libggml-cuda.so _Z7cpy_fltIXadL_Z3onePKcPcEEEvS1_S2_iiiPS2_i _ZL5cpy_qPKcPciPS1_i
}

@test "ggml's, XLA's, flash-attn's, cuDNN's and cuSPARSE's kernels are known by name and launcher" {
    only_from libggml-cuda.so.0 _Z9mul_mat_qIL9ggml_type8EEvPKc _ZL12rms_norm_f32ILi1024EEvPKf
    only_from xla_cuda_plugin.so loop_add_fusion_3 wrapped_convert gemm_fusion_dot_general_1
    only_from flash_attn_2_cuda.abi3.so _ZN5flash16flash_fwd_kernelIiEEvv
    only_from libcudnn_graph.so.9 cudnn_generated_fort_native_sdpa_sm90_flash_fprop_wgmma_f16_0
    only_from libcusparse.so.12 _ZN8cusparse15csrmv_v3_kernelIiEEvv
    only_from libcudnn_ops.so.9 _ZN4cask28init_device_workspace_kernelI20Grid_constant_paramsEEvv
    never_from libcudnn_graph.so.9 _ZN5cudnn6fusion13qkv_tma_setupEv cudnn_generated_fort_native_sdpa_0
    never_from xla_cuda_plugin.so my_pallas_kernel all_reduce_start_fusion
    never_from libcufft.so.12 _Z10vector_fftILj128EEvv
    never_from libnccl.so.2 _Z21ncclDevKernel_Genericv
}

@test "Inductor's kernels are known from any launcher, and users' Triton kernels are not" {
    judged 'known known' from ./extension.so launch triton_poi_fused_add_0 launch triton_for_fused_12
    never_from extension.so triton_poi_mine triton_red_fused_mine triton_own_fused_add_0 add_kernel
}

@test "CuPy's generated kernels are known, but no RawKernel, nor concatenation" {
    driver=./cupy_backends/cuda/api/driver.abi3.so
    mock "$driver" _kernel.abi3.so raw.abi3.so
    judged 'known cupy_concatenate_same_size kernel cupy_mine' from "$driver" \
        through ./_kernel.abi3.so launch cupy_add__int32 launch cupy_concatenate_same_size \
        launch kernel through ./raw.abi3.so launch cupy_mine
}

@test "a name that another library launches too is unknown from then on" {
    judged "known $REDUCE $REDUCE" from ./libtorch_cuda.so launch "$REDUCE" \
        from ./extension.so launch "$REDUCE" from ./libtorch_cuda.so launch "$REDUCE"
}

@test "a kernel that gets an unloaded one's handle is judged anew" {
    judged 'known mine' from ./libtorch_cuda.so launch "$REDUCE" unload launch mine
}

@test "a cuBLAS kernel is unknown inside a pointer-array call, which gets all its arguments" {
    judged "known $GEMM known" from ./libcublas.so.13 launch $GEMM batched $GEMM launch $GEMM
}

@test "after a closed library's unlisted kernel, none is known until another library launches" {
    setup_kernel=_ZN15cask__5x_cublas12fillPtrArrayEv
    judged "$setup_kernel $GEMM $GEMM known known" from ./libcublas.so.13 launch $setup_kernel \
        launch $GEMM launch $GEMM from ./libtorch_cuda.so launch "$REDUCE" \
        from ./libcublas.so.13 launch $GEMM
}

@test "the same holds for a few launches after one that was not looked at" {
    steps=()
    for _ in {1..8}; do steps+=(launch "$GEMM"); done
    quietly_gives "$GEMM $GEMM $GEMM $GEMM $GEMM $GEMM $GEMM known" compat_kernels \
        from ./libcublas.so.13 launch unseen overflow "${steps[@]}"
}

@test "no cuBLAS kernel is known once a pointer-array call could pass unseen" {
    judged "known $GEMM" from ./libcublas.so.13 layout 8 0 layout 5 1 launch $GEMM layout 8 1 launch $GEMM
    judged "$GEMM" deep ./extension.so from ./libcublas.so.13 launch $GEMM
    cp libcublas.so.13 libcublas.so.12
    judged "$GEMM" from ./libcublas.so.12 from ./libcublas.so.13 batched $GEMM
    SHIM="$PWD/libcublas.so.13 $SHIM" judged "$GEMM" from ./libcublas.so.13 launch $GEMM
}

@test "a graph's node is judged as its captured launch was, also while everything fits" {
    quietly_gives 'known mine node:known node:mine' compat_kernels from ./libtorch_cuda.so \
        launch "$REDUCE" capture launch "$REDUCE" launch mine instantiate
    judged "$GEMM known node:$GEMM node:known known" from ./libcublas.so.13 capture \
        batched $GEMM launch ${GEMM}2 instantiate launch $GEMM
}

@test "a driver that gives no names has no known kernels" {
    SIM_FAIL_CALL=cuKernelGetName judged '(unnamed)' from ./libtorch_cuda.so launch "$REDUCE"
}

@test "a kernel with a reverse iterator is unknown" {
    never_from libtorch_cuda.so _ZN3cub16DeviceScanKernelIN6thrust16reverse_iteratorIPiEEEEvT_
}

@test "the pager takes two handles of one name for one kernel" {
    SPY_REPEATS=1 judged 'one one again two' from ./extension.so launch one launch one launch two
}

@test "no kernel is known once OptiX or a video engine is loaded, or a library that links one" {
    mock libnvoptix.so.1
    known=(from ./libtorch_cuda.so launch "$REDUCE")
    judged "known stop $REDUCE" "${known[@]}" through ./libnvoptix.so.1 launch "$REDUCE"
    judged "known stop $REDUCE" "${known[@]}" through "$MOCKS/decoder.so" launch "$REDUCE"
}

@test "the same holds from the first cuFile call, and not from its loading" {
    known=(from ./libtorch_cuda.so launch "$REDUCE")
    judged "known stop $REDUCE" from "$MOCKS/cufile.so" "${known[@]}" \
        from "$MOCKS/cufile.so" cufile "${known[@]}"
}
