//! The numbers of the fields of onnx.proto's messages, as far as they are read.

macro_rules! messages {
    ($($message:ident { $($field:ident = $number:literal),+ })+) => {$(
        pub mod $message {
            $(pub const $field: u64 = $number;)+
        }
    )+};
}

messages! {
    model { GRAPH = 7, OPSET_IMPORT = 8, FUNCTIONS = 25 }
    opset { DOMAIN = 1, VERSION = 2 }
    function { NAME = 1, INPUT = 4, OUTPUT = 5, NODE = 7, OPSET_IMPORT = 9, DOMAIN = 10, DEFAULT = 11, OVERLOAD = 13 }
    graph { NODE = 1, INITIALIZER = 5, INPUT = 11, OUTPUT = 12, SPARSE_INITIALIZER = 15 }
    node { INPUT = 1, OUTPUT = 2, OP_TYPE = 4, ATTRIBUTE = 5, DOMAIN = 7, OVERLOAD = 8 }
    attribute {
        NAME = 1, FLOAT = 2, INT = 3, STRING = 4, TENSOR = 5, GRAPH = 6, FLOATS = 7, INTS = 8, STRINGS = 9, REFERENCE = 21
    }
    tensor {
        DIMS = 1, DATA_TYPE = 2, FLOAT_DATA = 4, INT32_DATA = 5, INT64_DATA = 7, NAME = 8, RAW_DATA = 9, DOUBLE_DATA = 10,
        UINT64_DATA = 11, EXTERNAL_DATA = 13, DATA_LOCATION = 14
    }
    sparse_tensor { VALUES = 1 }
    entry { KEY = 1, VALUE = 2 }
    value_info { NAME = 1, TYPE = 2 }
    value_type { TENSOR = 1 }
    tensor_type { ELEM_TYPE = 1, SHAPE = 2 }
    shape { DIM = 1 }
    dimension { VALUE = 1, PARAM = 2 }
}
