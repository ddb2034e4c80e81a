//! The one error type. Its kind becomes a JS error class, and its message names the place and the values.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    InvalidModel,
    Unsupported,
    InvalidInput,
    OutOfMemory,
    LimitExceeded,
}

impl Kind {
    pub const ALL: [Kind; 5] =
        [Kind::InvalidModel, Kind::Unsupported, Kind::InvalidInput, Kind::OutOfMemory, Kind::LimitExceeded];

    /// The stable `code` of the JS error.
    pub fn code(self) -> &'static str {
        match self {
            Kind::InvalidModel => "INVALID_MODEL",
            Kind::Unsupported => "UNSUPPORTED",
            Kind::InvalidInput => "INVALID_INPUT",
            Kind::OutOfMemory => "OUT_OF_MEMORY",
            Kind::LimitExceeded => "LIMIT_EXCEEDED",
        }
    }
}

/// Boxed, so that a `Result` is small and `?` compiles to little code.
#[derive(Clone, Debug, PartialEq)]
pub struct Error(Box<(Kind, String)>);

pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    #[cold]
    #[inline(never)]
    pub fn new(kind: Kind, message: fmt::Arguments) -> Self {
        Error(Box::new((kind, fmt::format(message))))
    }

    pub fn kind(&self) -> Kind {
        self.0.0
    }

    pub fn message(&self) -> &str {
        &self.0.1
    }

    /// Whether the same work might succeed with more memory free.
    pub fn is_shortage(&self) -> bool {
        matches!(self.kind(), Kind::OutOfMemory | Kind::LimitExceeded)
    }

    /// Says where the error arose: `node 12 (CONV_2D): ...`.
    pub fn at(self, place: &dyn fmt::Display) -> Self {
        Error::new(self.kind(), format_args!("{place}: {}", self.message()))
    }

    /// Operators blame their inputs. While a model loads, those come from its file.
    pub fn blame_model(mut self) -> Self {
        if self.kind() == Kind::InvalidInput {
            self.0.0 = Kind::InvalidModel;
        }
        self
    }
}

/// `error!(Unsupported, "...")` makes an error. Messages format no floats, which would add 20 kB to the download.
#[macro_export]
macro_rules! error {
    ($kind:ident, $($message:tt)+) => {
        $crate::error::Error::new($crate::error::Kind::$kind, format_args!($($message)+))
    };
}

/// Returns an error of the given kind.
#[macro_export]
macro_rules! bail {
    ($($error:tt)+) => {
        return Err($crate::error!($($error)+))
    };
}

/// Returns an error of the given kind unless the condition holds.
#[macro_export]
macro_rules! ensure {
    ($condition:expr, $($error:tt)+) => {{
        let holds: bool = $condition;
        if !holds {
            $crate::bail!($($error)+);
        }
    }};
}
