//! Functions of two elements.

crate::named_enum! {
    /// Integers wrap around.
    pub enum Function {
        Add,
        /// Logical on bool, and bitwise on integers, like `Or` and `Xor`.
        And,
        Atan2,
        /// Integers round toward zero. An integer divided by zero gives 0, here and in `FloorDiv` and `FloorMod`.
        Div,
        Equal,
        FloorDiv,
        /// Has the sign of the divisor.
        FloorMod,
        Greater,
        GreaterEqual,
        Less,
        LessEqual,
        /// NaN wins, here and in `Minimum`.
        Maximum,
        Minimum,
        Mul,
        NotEqual,
        Or,
        /// An integer to a negative power is rounded toward zero.
        Pow,
        /// Counts are clamped to the width of the type less one, here and in `ShiftRight`.
        ShiftLeft,
        ShiftRight,
        SquaredDifference,
        Sub,
        Xor,
    }
}
