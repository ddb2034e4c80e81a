//! Enums whose variants are known by name.

/// An attribute that is one of a few names. See `named_enum!`.
pub trait Named: Copy + 'static {
    const ALL: &[(Self, &str)];

    fn name(self) -> &'static str;
}

/// Defines an enum without fields whose variants JS and error messages know by name.
#[macro_export]
macro_rules! named_enum {
    ($(#[$doc:meta])* pub enum $name:ident { $($(#[$variant_doc:meta])* $variant:ident,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $name {
            $($(#[$variant_doc])* $variant,)*
        }

        impl $crate::named::Named for $name {
            const ALL: &[(Self, &str)] = &[$(($name::$variant, stringify!($variant)),)*];

            fn name(self) -> &'static str {
                Self::ALL[self as usize].1
            }
        }
    };
}
