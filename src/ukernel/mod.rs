//! The innermost tiles of GEMM, indirect GEMM and depthwise convolution.
