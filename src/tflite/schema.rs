//! The tables of the formats' schemas, as far as they are read. Fields are listed in the schema's order.

use super::flatbuffer::Field;

/// Gives each table a module, with a constant for each of its fields. A union takes two.
macro_rules! tables {
    ($($table:ident: $($field:ident)+;)+) => {$(
        #[allow(dead_code, non_camel_case_types, clippy::upper_case_acronyms)]
        pub mod $table {
            enum Order { $($field,)+ }
            $(pub const $field: super::Field = super::Field(Order::$field as usize);)+
        }
    )+};
}

tables! {
    model: VERSION OPERATOR_CODES SUBGRAPHS DESCRIPTION BUFFERS METADATA_BUFFER METADATA SIGNATURE_DEFS;
    operator_code: DEPRECATED_BUILTIN_CODE CUSTOM_CODE VERSION BUILTIN_CODE;
    buffer: DATA OFFSET SIZE;
    subgraph: TENSORS INPUTS OUTPUTS OPERATORS NAME CIRCLE_DATA_FORMAT;
    operator: OPCODE_INDEX INPUTS OUTPUTS OPTIONS_TYPE OPTIONS CUSTOM_OPTIONS CUSTOM_OPTIONS_FORMAT
        MUTATING_VARIABLE_INPUTS INTERMEDIATES LARGE_CUSTOM_OPTIONS_OFFSET LARGE_CUSTOM_OPTIONS_SIZE
        OPTIONS_2_TYPE OPTIONS_2;
    tensor: SHAPE TYPE BUFFER NAME QUANTIZATION IS_VARIABLE SPARSITY SHAPE_SIGNATURE HAS_RANK VARIANT_TENSORS
        EXTERNAL_BUFFER_OR_COMPRESSION;
    quantization: MIN MAX SCALE ZERO_POINT DETAILS_TYPE DETAILS QUANTIZED_DIMENSION;
    blockwise: SCALES ZERO_POINTS BLOCK_SIZE;
    sparsity: TRAVERSAL_ORDER BLOCK_MAP DIM_METADATA;
    dimension_metadata: FORMAT DENSE_SIZE SEGMENTS_TYPE SEGMENTS INDICES_TYPE INDICES;
    index_vector: VALUES;
    signature_def: INPUTS OUTPUTS KEY DEPRECATED_TAG SUBGRAPH_INDEX;
    tensor_map: NAME TENSOR_INDEX;
    metadata: NAME BUFFER;
    model_metadata: NAME DESCRIPTION VERSION SUBGRAPH_METADATA;
    subgraph_metadata: NAME DESCRIPTION INPUT_TENSOR_METADATA OUTPUT_TENSOR_METADATA;
    tensor_metadata: NAME DESCRIPTION DIMENSION_NAMES CONTENT PROCESS_UNITS STATS ASSOCIATED_FILES;
    associated_file: NAME DESCRIPTION TYPE;
    process_unit: OPTIONS_TYPE OPTIONS;
    normalization_options: MEAN STD;
}

/// Where a node's options are.
#[derive(Clone, Copy)]
pub enum Place {
    None,
    /// In the first union, under this tag.
    First(u8),
    Second(u8),
    Custom,
}

/// A table of options.
#[derive(Clone, Copy)]
pub struct Layout {
    pub place: Place,
    /// The names of its fields. A vector's is followed by the bytes in one of its elements: `new_shape[4]`.
    pub fields: &'static str,
}

const fn first(tag: u8, fields: &'static str) -> Layout {
    Layout { place: Place::First(tag), fields }
}

const fn second(tag: u8, fields: &'static str) -> Layout {
    Layout { place: Place::Second(tag), fields }
}

pub const NO_OPTIONS: Layout = Layout { place: Place::None, fields: "" };
pub const CUSTOM_OPTIONS: Layout = Layout { place: Place::Custom, fields: "" };

// `activation` is the schema's `fused_activation_function`, `asymmetric` its `asymmetric_quantize_inputs`, and
// `dilation_w` its `dilation_w_factor`.
pub const CONV_2D: Layout = first(1, "padding stride_w stride_h activation dilation_w dilation_h");
pub const DEPTHWISE: Layout = first(2, "padding stride_w stride_h depth_multiplier activation dilation_w dilation_h");
pub const POOL_2D: Layout = first(5, "padding stride_w stride_h filter_width filter_height activation");
pub const SVDF: Layout = first(6, "rank activation asymmetric");
pub const RNN: Layout = first(7, "activation asymmetric");
pub const FULLY_CONNECTED: Layout = first(8, "activation weights_format keep_num_dims asymmetric");
pub const SOFTMAX: Layout = first(9, "beta");
pub const CONCATENATION: Layout = first(10, "axis activation");
pub const ADD: Layout = first(11, "activation");
pub const L2_NORM: Layout = first(12, "activation");
pub const LOCAL_RESPONSE: Layout = first(13, "radius bias alpha beta");
pub const LSTM: Layout = first(14, "activation cell_clip proj_clip kernel_type asymmetric");
pub const RESIZE_BILINEAR: Layout = first(15, "new_height new_width align_corners half_pixel_centers");
pub const RESHAPE: Layout = first(17, "new_shape[4]");
pub const SPACE_TO_DEPTH: Layout = first(19, "block_size");
pub const MUL: Layout = first(21, "activation");
pub const GATHER: Layout = first(23, "axis batch_dims");
pub const REDUCER: Layout = first(27, "keep_dims");
pub const SUB: Layout = first(28, "activation");
pub const DIV: Layout = first(29, "activation");
pub const SQUEEZE: Layout = first(30, "squeeze_dims[4]");
pub const SEQUENCE_RNN: Layout = first(31, "time_major activation asymmetric");
pub const STRIDED_SLICE: Layout = first(32, "begin_mask end_mask ellipsis_mask new_axis_mask shrink_axis_mask offset");
pub const TRANSPOSE_CONV: Layout = first(49, "padding stride_w stride_h activation");
pub const FAKE_QUANT: Layout = first(58, "min max num_bits narrow_range");
pub const PACK: Layout = first(59, "values_count axis");
pub const ONE_HOT: Layout = first(61, "axis");
pub const UNPACK: Layout = first(64, "num axis");
pub const BIDIRECTIONAL_LSTM: Layout = first(69, "activation cell_clip proj_clip merge_outputs time_major asymmetric");
pub const BIDIRECTIONAL_RNN: Layout = first(70, "time_major activation merge_outputs asymmetric");
pub const SEQUENCE_LSTM: Layout = first(71, "activation cell_clip proj_clip time_major asymmetric diagonal_recurrent");
pub const RESIZE_NEAREST: Layout = first(74, "align_corners half_pixel_centers");
pub const LEAKY_RELU: Layout = first(75, "alpha");
pub const MIRROR_PAD: Layout = first(77, "mode");
pub const REVERSE_SEQUENCE: Layout = first(87, "seq_dim batch_dim");
pub const IF: Layout = first(92, "then_subgraph else_subgraph");
pub const WHILE: Layout = first(93, "cond_subgraph body_subgraph");
pub const DEPTH_TO_SPACE: Layout = first(94, "block_size");
pub const BATCH_MATMUL: Layout = first(101, "adj_x adj_y asymmetric");
pub const CUMSUM: Layout = first(102, "exclusive reverse");
pub const CALL_ONCE: Layout = first(103, "init_subgraph");
pub const CONV_3D: Layout =
    first(106, "padding stride_d stride_w stride_h activation dilation_d dilation_w dilation_h");
pub const HASHTABLE: Layout = first(107, "table_id");
pub const VAR_HANDLE: Layout = first(111, "container[1] shared_name[1]");
pub const RANDOM: Layout = first(114, "seed seed2");
pub const BUCKETIZE: Layout = first(115, "boundaries[4]");
pub const GELU: Layout = first(116, "approximate");
pub const INSTANCE_NORM: Layout = first(254, "epsilon activation");
pub const RMS_NORM: Layout = first(250, "epsilon");
pub const ROPE: Layout = first(249, "mode");

// StableHLO's gather and scatter name the same four lists differently. Here they have the gather's names.
pub const HLO_SCATTER: Layout =
    second(7, "sorted offset_dims[8] collapsed_dims[8] index_map[8] index_vector_dim unique body_subgraph");
pub const HLO_PAD: Layout = second(10, "padding_low[8] padding_high[8] interior_padding[8]");
pub const HLO_REDUCE_WINDOW: Layout =
    second(13, "window_dims[8] strides[8] base_dilations[8] window_dilations[8] padding[8] body_subgraph");
pub const HLO_GATHER: Layout =
    second(16, "offset_dims[8] collapsed_dims[8] index_map[8] index_vector_dim slice_sizes[8]");
pub const HLO_COMPOSITE: Layout = second(21, "name decomposition_subgraph");
pub const HLO_CASE: Layout = second(23, "branch_subgraphs[4]");
