//! Rows of numbers with named fields, which Python reads by the same names.

/// A struct of numbers that lies at the start of a row.
pub trait Record: bytemuck::Pod {
    const NAME: &str;
    /// Each field's name, and how many numbers it holds.
    const FIELDS: &[(&str, usize)];
    const WIDTH: usize = size_of::<Self>() / size_of::<f64>();

    #[inline(always)]
    fn of(row: &[f64]) -> &Self {
        &bytemuck::cast_slice(&row[..Self::WIDTH])[0]
    }

    /// The record, and the rest of the row.
    #[inline(always)]
    fn split(row: &mut [f64]) -> (&mut Self, &mut [f64]) {
        let (own, rest) = row.split_at_mut(Self::WIDTH);
        (&mut bytemuck::cast_slice_mut(own)[0], rest)
    }
}

/// Declares a [`Record`]. List it in `python::records`, for `cps_rs._records.view` to read.
macro_rules! record {
    ($(#[$about:meta])* $visible:vis struct $name:ident {
        $($(#[$field_about:meta])* $field_visible:vis $field:ident: $kind:ty,)*
    }) => {
        $(#[$about])*
        #[derive(Clone, Copy, Debug, bytemuck::Pod, bytemuck::Zeroable)]
        #[repr(C)]
        $visible struct $name {
            $($(#[$field_about])* $field_visible $field: $kind,)*
        }

        impl $crate::runtime::record::Record for $name {
            const NAME: &str = stringify!($name);
            const FIELDS: &[(&str, usize)] =
                &[$((stringify!($field), size_of::<$kind>() / size_of::<f64>()),)*];
        }
    };
}
pub(crate) use record;
