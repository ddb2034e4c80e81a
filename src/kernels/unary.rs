//! Functions of one element.

crate::named_enum! {
    /// `a` and `b` are the two parameters.
    pub enum Function {
        Abs,
        Acos,
        Acosh,
        /// `a * x + b`.
        Affine,
        Asin,
        Asinh,
        Atan,
        Atanh,
        Ceil,
        /// From `a` to `b`. NaN stays.
        Clamp,
        Cos,
        Cosh,
        Elu,
        Erf,
        Exp,
        Expm1,
        Floor,
        Gelu,
        /// GELU's approximation by tanh.
        GeluTanh,
        /// `a * x + b`, clamped from 0 to 1.
        HardSigmoid,
        /// `x * relu6(x + 3) / 6`.
        HardSwish,
        IsFinite,
        IsInf,
        IsNan,
        /// `a * x` below zero.
        LeakyRelu,
        Log,
        Log1p,
        Neg,
        /// Logical on bool, and bitwise on integers.
        Not,
        Reciprocal,
        /// Ties go to even.
        Round,
        Rsqrt,
        Selu,
        Sigmoid,
        /// NaN gives 0.
        Sign,
        Sin,
        Sinh,
        Softplus,
        Sqrt,
        Square,
        /// 1 above zero, and otherwise `a`. NaN stays.
        Step,
        /// `x * sigmoid(x)`.
        Swish,
        Tan,
        Tanh,
    }
}
