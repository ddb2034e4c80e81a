// The numbers that the .tflite and .circle schemas give to types, operators and options.
const numbered = (names, first = 0, step = 1) =>
  Object.fromEntries(
    names
      .trim()
      .split(/\s+/)
      .map((name, index) => [name, first + step * index]),
  );

export const TYPE_CODES =
  numbered(`float32 float16 int32 uint8 int64 string bool int16 complex64 int8 float64 complex128
  uint64 resource variant uint32 uint16 int4 bfloat16 int2 uint4`);

export const CIRCLE_CODES = numbered('INSTANCE_NORM BCQ_FULLY_CONNECTED BCQ_GATHER GRU RMS_NORM ROPE', -2, -1);

export const OPERATOR_CODES = numbered(`
  ADD AVERAGE_POOL_2D CONCATENATION CONV_2D DEPTHWISE_CONV_2D DEPTH_TO_SPACE DEQUANTIZE EMBEDDING_LOOKUP FLOOR
  FULLY_CONNECTED HASHTABLE_LOOKUP L2_NORMALIZATION L2_POOL_2D LOCAL_RESPONSE_NORMALIZATION LOGISTIC LSH_PROJECTION
  LSTM MAX_POOL_2D MUL RELU RELU_N1_TO_1 RELU6 RESHAPE RESIZE_BILINEAR RNN SOFTMAX SPACE_TO_DEPTH SVDF TANH
  CONCAT_EMBEDDINGS SKIP_GRAM CALL CUSTOM EMBEDDING_LOOKUP_SPARSE PAD UNIDIRECTIONAL_SEQUENCE_RNN GATHER
  BATCH_TO_SPACE_ND SPACE_TO_BATCH_ND TRANSPOSE MEAN SUB DIV SQUEEZE UNIDIRECTIONAL_SEQUENCE_LSTM STRIDED_SLICE
  BIDIRECTIONAL_SEQUENCE_RNN EXP TOPK_V2 SPLIT LOG_SOFTMAX DELEGATE BIDIRECTIONAL_SEQUENCE_LSTM CAST PRELU MAXIMUM
  ARG_MAX MINIMUM LESS NEG PADV2 GREATER GREATER_EQUAL LESS_EQUAL SELECT SLICE SIN TRANSPOSE_CONV SPARSE_TO_DENSE TILE
  EXPAND_DIMS EQUAL NOT_EQUAL LOG SUM SQRT RSQRT SHAPE POW ARG_MIN FAKE_QUANT REDUCE_PROD REDUCE_MAX PACK LOGICAL_OR
  ONE_HOT LOGICAL_AND LOGICAL_NOT UNPACK REDUCE_MIN FLOOR_DIV REDUCE_ANY SQUARE ZEROS_LIKE FILL FLOOR_MOD RANGE
  RESIZE_NEAREST_NEIGHBOR LEAKY_RELU SQUARED_DIFFERENCE MIRROR_PAD ABS SPLIT_V UNIQUE CEIL REVERSE_V2 ADD_N GATHER_ND
  COS WHERE RANK ELU REVERSE_SEQUENCE MATRIX_DIAG QUANTIZE MATRIX_SET_DIAG ROUND HARD_SWISH IF WHILE
  NON_MAX_SUPPRESSION_V4 NON_MAX_SUPPRESSION_V5 SCATTER_ND SELECT_V2 DENSIFY SEGMENT_SUM BATCH_MATMUL
  PLACEHOLDER_FOR_GREATER_OP_CODES CUMSUM CALL_ONCE BROADCAST_TO RFFT2D CONV_3D IMAG REAL COMPLEX_ABS HASHTABLE
  HASHTABLE_FIND HASHTABLE_IMPORT HASHTABLE_SIZE REDUCE_ALL CONV_3D_TRANSPOSE VAR_HANDLE READ_VARIABLE ASSIGN_VARIABLE
  BROADCAST_ARGS RANDOM_STANDARD_NORMAL BUCKETIZE RANDOM_UNIFORM MULTINOMIAL GELU DYNAMIC_UPDATE_SLICE RELU_0_TO_1
  UNSORTED_SEGMENT_PROD UNSORTED_SEGMENT_MAX UNSORTED_SEGMENT_SUM ATAN2 UNSORTED_SEGMENT_MIN SIGN BITCAST BITWISE_XOR
  RIGHT_SHIFT STABLEHLO_LOGISTIC STABLEHLO_ADD STABLEHLO_DIVIDE STABLEHLO_MULTIPLY STABLEHLO_MAXIMUM STABLEHLO_RESHAPE
  STABLEHLO_CLAMP STABLEHLO_CONCATENATE STABLEHLO_BROADCAST_IN_DIM STABLEHLO_CONVOLUTION STABLEHLO_SLICE
  STABLEHLO_CUSTOM_CALL STABLEHLO_REDUCE STABLEHLO_ABS STABLEHLO_AND STABLEHLO_COSINE STABLEHLO_EXPONENTIAL
  STABLEHLO_FLOOR STABLEHLO_LOG STABLEHLO_MINIMUM STABLEHLO_NEGATE STABLEHLO_OR STABLEHLO_POWER STABLEHLO_REMAINDER
  STABLEHLO_RSQRT STABLEHLO_SELECT STABLEHLO_SUBTRACT STABLEHLO_TANH STABLEHLO_SCATTER STABLEHLO_COMPARE
  STABLEHLO_CONVERT STABLEHLO_DYNAMIC_SLICE STABLEHLO_DYNAMIC_UPDATE_SLICE STABLEHLO_PAD STABLEHLO_IOTA
  STABLEHLO_DOT_GENERAL STABLEHLO_REDUCE_WINDOW STABLEHLO_SORT STABLEHLO_WHILE STABLEHLO_GATHER STABLEHLO_TRANSPOSE
  DILATE STABLEHLO_RNG_BIT_GENERATOR REDUCE_WINDOW STABLEHLO_COMPOSITE STABLEHLO_SHIFT_LEFT STABLEHLO_CBRT
  STABLEHLO_CASE`);

/** The names that an option of one byte may have for its value. */
export const ENUMS = {
  ...numbered('SAME VALID'),
  ...numbered('NONE RELU RELU_N1_TO_1 RELU6 TANH SIGN_BIT'),
  ...numbered('REFLECT SYMMETRIC'),
  ...TYPE_CODES,
};

/** Operators, the tag of their options (negative in the second union), and the fields, which are int unless marked. */
const OPTION_TABLES = [
  ['CONV_2D', 1, 'padding:byte stride_w stride_h activation:byte dilation_w dilation_h'],
  ['DEPTHWISE_CONV_2D', 2, 'padding:byte stride_w stride_h depth_multiplier activation:byte dilation_w dilation_h'],
  [
    'AVERAGE_POOL_2D MAX_POOL_2D L2_POOL_2D',
    5,
    'padding:byte stride_w stride_h filter_width filter_height activation:byte',
  ],
  ['SVDF', 6, 'rank activation:byte asymmetric:byte'],
  ['RNN', 7, 'activation:byte asymmetric:byte'],
  ['FULLY_CONNECTED', 8, 'activation:byte weights_format:byte keep_num_dims:byte asymmetric:byte'],
  ['SOFTMAX', 9, 'beta:float'],
  ['CONCATENATION', 10, 'axis activation:byte'],
  ['ADD', 11, 'activation:byte'],
  ['L2_NORMALIZATION', 12, 'activation:byte'],
  ['LOCAL_RESPONSE_NORMALIZATION', 13, 'radius bias:float alpha:float beta:float'],
  ['LSTM', 14, 'activation:byte cell_clip:float proj_clip:float kernel_type:byte asymmetric:byte'],
  ['RESIZE_BILINEAR', 15, 'new_height new_width align_corners:byte half_pixel_centers:byte'],
  ['RESHAPE', 17, 'new_shape:ints'],
  ['SPACE_TO_DEPTH', 19, 'block_size'],
  ['MUL', 21, 'activation:byte'],
  ['GATHER', 23, 'axis batch_dims'],
  ['MEAN SUM REDUCE_PROD REDUCE_MAX REDUCE_MIN REDUCE_ANY REDUCE_ALL', 27, 'keep_dims:byte'],
  ['SUB', 28, 'activation:byte'],
  ['DIV', 29, 'activation:byte'],
  ['SQUEEZE', 30, 'squeeze_dims:ints'],
  ['UNIDIRECTIONAL_SEQUENCE_RNN', 31, 'time_major:byte activation:byte asymmetric:byte'],
  ['STRIDED_SLICE', 32, 'begin_mask end_mask ellipsis_mask new_axis_mask shrink_axis_mask offset:byte'],
  ['SPLIT', 35, 'num_splits'],
  ['ARG_MAX', 40, 'output_type:byte'],
  ['TRANSPOSE_CONV', 49, 'padding:byte stride_w stride_h activation:byte'],
  ['SHAPE', 55, 'out_type:byte'],
  ['ARG_MIN', 57, 'output_type:byte'],
  ['FAKE_QUANT', 58, 'min:float max:float num_bits narrow_range:byte'],
  ['PACK', 59, 'values_count axis'],
  ['ONE_HOT', 61, 'axis'],
  ['UNPACK', 64, 'num axis'],
  [
    'BIDIRECTIONAL_SEQUENCE_LSTM',
    69,
    'activation:byte cell_clip:float proj_clip:float merge_outputs:byte time_major:byte asymmetric:byte',
  ],
  ['BIDIRECTIONAL_SEQUENCE_RNN', 70, 'time_major:byte activation:byte merge_outputs:byte asymmetric:byte'],
  [
    'UNIDIRECTIONAL_SEQUENCE_LSTM',
    71,
    'activation:byte cell_clip:float proj_clip:float time_major:byte asymmetric:byte diagonal_recurrent_tensors:byte',
  ],
  ['RESIZE_NEAREST_NEIGHBOR', 74, 'align_corners:byte half_pixel_centers:byte'],
  ['LEAKY_RELU', 75, 'alpha:float'],
  ['MIRROR_PAD', 77, 'mode:byte'],
  ['SPLIT_V', 79, 'num_splits'],
  ['UNIQUE', 80, 'idx_out_type:byte'],
  ['REVERSE_SEQUENCE', 87, 'seq_dim batch_dim'],
  ['IF', 92, 'then_graph else_graph'],
  ['WHILE', 93, 'cond body'],
  ['DEPTH_TO_SPACE', 94, 'block_size'],
  ['BATCH_MATMUL', 101, 'adj_x:byte adj_y:byte asymmetric:byte'],
  ['CUMSUM', 102, 'exclusive:byte reverse:byte'],
  ['CALL_ONCE', 103, 'init'],
  [
    'CONV_3D CONV_3D_TRANSPOSE',
    106,
    'padding:byte stride_d stride_w stride_h activation:byte dilation_d dilation_w dilation_h',
  ],
  ['HASHTABLE', 107, 'table_id key_dtype:byte value_dtype:byte'],
  ['VAR_HANDLE', 111, 'container:text shared_name:text'],
  ['RANDOM_UNIFORM RANDOM_STANDARD_NORMAL MULTINOMIAL', 114, 'seed:long seed2:long'],
  ['BUCKETIZE', 115, 'boundaries:floats'],
  ['GELU', 116, 'approximate:byte'],
  ['STABLEHLO_PAD', -10, 'edge_padding_low:longs edge_padding_high:longs interior_padding:longs'],
  ['STABLEHLO_SCATTER', -7, 'sorted:byte inner:longs collapsed:longs axes:longs vector_axis:long unique:byte body'],
  ['STABLEHLO_REDUCE_WINDOW', -13, 'sizes:longs strides:longs spreads:longs dilations:longs padding:longs body'],
  ['STABLEHLO_GATHER', -16, 'inner:longs collapsed:longs axes:longs vector_axis:long sizes:longs'],
  ['STABLEHLO_COMPOSITE', -21, 'name:text decomposition composite_attributes:bytes'],
  ['STABLEHLO_CASE', -23, 'branches:ints'],
  ['INSTANCE_NORM', 254, 'epsilon:float activation:byte'],
  ['RMS_NORM', 250, 'epsilon:float'],
  ['ROPE', 249, 'mode'],
];

export const OPTIONS = Object.fromEntries(
  OPTION_TABLES.flatMap(([operators, tag, fields]) =>
    operators.split(' ').map((name) => [name, { tag, fields: fields.split(' ').map((field) => field.split(':')) }]),
  ),
);
