//! The functions that take the place of MPI's.

mod arguments;
mod collectives;
mod fortran;
mod lifetime;

/// Evaluates to the next definition of the function `$name`, if there is one, and remembers it.
macro_rules! next_function {
    ($name:expr, $function:ty) => {{
        static NEXT: std::sync::OnceLock<Option<$function>> = std::sync::OnceLock::new();
        // SAFETY: every definition of one of MPI's functions has the same arguments.
        *NEXT.get_or_init(|| unsafe { crate::next::find($name) })
    }};
}

use next_function;
