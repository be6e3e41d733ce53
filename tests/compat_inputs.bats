#!/usr/bin/env bats
# Which pointers are inputs. The spy prints `r` for each, and `w` for any other.
load helpers
load helpers/paging

GEMM=nvjet_sm90_tst_64x8_64x16_2x1_v_bz_TNT
SGEMM=(product cublasSgemm_v2 ......a.b..c "$GEMM")

setup() {
    paging_setup
    export SHIM=$BUILD/tests/compat/spy.so
    cp "$BUILD/tests/compat/cublas.so" libcublas.so.13
    cp "$BUILD/tests/compat/launcher.so" libggml-cuda.so
    export SPY_INPUTS=1
}

# flagged WORDS STEP...: see tests/programs/cuda/compat_kernels.c. Blocks that a graph keeps are left out.
flagged() {
    shimmed compat_kernels from ./libcublas.so.13 "${@:2}"
    assert_status 0
    assert_equal "$(grep -v '^keep' <<<"$output" | sed "s/$GEMM/unknown/; s/known://" | xargs)" "$1"
}

@test "a copy's source is an input, and its target is not" {
    flagged 'copy:wr copy:w copy:r copy:wr' overflow copies
}

@test "a product's A and B are inputs, but not its C, nor any other pointer" {
    for call in 'cublasSgemm_v2 ......a.b..c' 'cublasDgemv_v2 ....a.b..c' \
        'cublasGemmEx_64 ......a..b...c' 'cublasHgemmStridedBatched ......a..b...c' \
        'cublasGemmStridedBatchedEx ......a...b....c' 'cublasLtMatmul ..a.b..c'; do
        product=(product "${call% *}" "${call#* }" "$GEMM")
        flagged 'r r w w w' overflow with a "${product[@]}" with b "${product[@]}" \
            with c "${product[@]}" with d "${product[@]}" with a "${product[@]:0:2}" \
            "${product[2]/c/a}" "$GEMM"
    done
}

@test "an operand that is also D or the workspace is no input" {
    flagged 'w w' overflow with a product cublasLtMatmul ..a.b..c.a "$GEMM" \
        product cublasLtMatmul ..a.b..c.c..a "$GEMM"
}

@test "nothing is an input after the call, or for a kernel that is unknown or in doubt" {
    flagged 'r w solver:w unw' overflow with a "${SGEMM[@]}" run "$GEMM" \
        "${SGEMM[@]:0:3}" solver "${SGEMM[@]}"
}

@test "a node has the inputs of its launch, also if that was captured while everything fitted" {
    flagged 'unww node:rw' run "$GEMM" capture with ac "${SGEMM[@]}" instantiate
}

@test "a node has no input that another captured launch of its kernel may have written" {
    flagged 'wr rr node:wr node:wr' overflow capture with ab \
        product cublasSgemm_v2 ......c.b..a "$GEMM" "${SGEMM[@]}" instantiate
}

@test "a node that was not captured so has no inputs" {
    flagged 'r node:w' overflow with a "${SGEMM[@]}" node "$GEMM"
    flagged 'rw node:rw node:ww' overflow capture with ac "${SGEMM[@]}" instantiate \
        with ca node "$GEMM"
}

@test "no node has inputs once the table of captured pointers is full" {
    for case in '100 r' '33000 w'; do
        shimmed compat_kernels from ./libcublas.so.13 overflow capture with a "${SGEMM[@]}" \
            with b spread "${case% *}" "${GEMM}2" instantiate with a node "$GEMM"
        assert_status 0
        assert_equal "$(grep ^node: <<<"$output" | tail -n 1)" "node:known:${case#* }"
    done
}

@test "the weights of ggml's products are inputs, if the name shows a pointer to const" {
    flagged 'rw rw ww ww ww node:rw node:rw node:ww node:ww node:ww' overflow \
        from ./libggml-cuda.so capture with ab run _Z9mul_mat_qIL9ggml_type8ELi8ELb0EEvPKcPKi \
        run _Z21dequantize_block_q2_KPKvPf run _Z9mul_mat_qIL9ggml_type8ELi8ELb0EEvPfPKc \
        run _Z13convert_unaryIXadL_Z1fIiEvPKvEEEvPfS2_ run _Z9scale_f32PKfPf instantiate
    flagged 'w node:w' overflow from ./libggml-cuda.so with -a capture run _Z9mul_mat_qPKcPf \
        instantiate
}
