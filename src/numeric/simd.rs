//! SIMD vectors with ordinary operators, and the run-time choice of a back end.

use std::ops::{Add, Div, Mul, Sub};
use std::sync::atomic::{AtomicUsize, Ordering};

use pulp::{Arch, Simd};

/// Numbers in a `Line`: the widest vector of any back end.
pub const LANES: usize = 8;

/// One cache line of numbers, which each back end reads as one or more vectors.
#[derive(Clone, Copy, Debug, Default, PartialEq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(64))]
pub struct Line(pub [f64; LANES]);

impl Line {
    #[inline(always)]
    pub fn load<S: Simd>(&self, simd: S, part: usize) -> Vector<S> {
        Vector(simd, S::as_simd_f64s(&self.0).0[part])
    }

    #[inline(always)]
    pub fn store<S: Simd>(&mut self, part: usize, vector: Vector<S>) {
        S::as_mut_simd_f64s(&mut self.0).0[part] = vector.1;
    }
}

/// How many vectors make a `Line`.
#[inline(always)]
pub fn parts<S: Simd>(_: S) -> usize {
    LANES / S::F64_LANES
}

pub fn flat(lines: &[Line]) -> &[f64] {
    bytemuck::cast_slice(lines)
}

pub fn flat_mut(lines: &mut [Line]) -> &mut [f64] {
    bytemuck::cast_slice_mut(lines)
}

#[derive(Clone, Copy)]
pub struct Vector<S: Simd>(pub S, pub S::f64s);

#[inline(always)]
pub fn splat<S: Simd>(simd: S, value: f64) -> Vector<S> {
    Vector(simd, simd.splat_f64s(value))
}

macro_rules! operators {
    ($($name:ident $method:ident $instruction:ident),*) => {$(
        impl<S: Simd> $name for Vector<S> {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self(self.0, self.0.$instruction(self.1, other.1))
            }
        }
    )*};
}
operators!(Add add add_f64s, Sub sub sub_f64s, Mul mul mul_f64s, Div div div_f64s);

impl<S: Simd> Vector<S> {
    /// `self * factor + term`, fused where the processor can.
    #[inline(always)]
    pub fn mul_add(self, factor: Self, term: Self) -> Self {
        Self(self.0, self.0.mul_add_e_f64s(self.1, factor.1, term.1))
    }

    #[inline(always)]
    pub fn sqrt(self) -> Self {
        Self(self.0, self.0.sqrt_f64s(self.1))
    }

    #[inline(always)]
    pub fn abs(self) -> Self {
        Self(self.0, self.0.abs_f64s(self.1))
    }

    #[inline(always)]
    pub fn min(self, other: Self) -> Self {
        Self(self.0, self.0.min_f64s(self.1, other.1))
    }

    #[inline(always)]
    pub fn max(self, other: Self) -> Self {
        Self(self.0, self.0.max_f64s(self.1, other.1))
    }

    /// `then` in the lanes where `self < other`, and `otherwise` in the rest.
    #[inline(always)]
    pub fn if_less(self, other: Self, then: Self, otherwise: Self) -> Self {
        let less = self.0.less_than_f64s(self.1, other.1);
        Self(self.0, self.0.select_f64s(less, then.1, otherwise.1))
    }

    /// `then` in the lanes from `low` to `high`, and 0 in the rest.
    #[inline(always)]
    pub fn if_within(self, low: Self, high: Self, then: Self) -> Self {
        let zero = splat(self.0, 0.0);
        self.if_less(low, zero, high.if_less(self, zero, then))
    }

    #[inline(always)]
    pub fn any_above(self, other: Self) -> bool {
        self.0
            .first_true_m64s(self.0.less_than_f64s(other.1, self.1))
            < S::F64_LANES
    }

    #[inline(always)]
    pub fn sum(self) -> f64 {
        self.0.reduce_sum_f64s(self.1)
    }

    #[inline(always)]
    pub fn largest(self) -> f64 {
        self.0.reduce_max_f64s(self.1)
    }
}

/// How many of the best back ends to pass over. Only tests set it.
static PASSED_OVER: AtomicUsize = AtomicUsize::new(0);

/// The back ends that this processor runs, best first.
pub fn back_ends() -> impl Iterator<Item = (&'static str, Arch)> {
    let candidates = [
        #[cfg(target_arch = "x86_64")]
        ("avx512", pulp::x86::V4::try_new().map(Arch::V4)),
        #[cfg(target_arch = "x86_64")]
        ("avx2", pulp::x86::V3::try_new().map(Arch::V3)),
        #[cfg(not(target_arch = "x86_64"))]
        ("native", Some(Arch::new())),
        ("scalar", Some(Arch::Scalar)),
    ];
    candidates
        .into_iter()
        .filter_map(|(name, arch)| Some((name, arch?)))
}

/// Makes the whole process use the back end at this position of `back_ends`.
pub fn choose(position: usize) {
    PASSED_OVER.store(position, Ordering::Relaxed);
}

#[inline]
pub fn arch() -> Arch {
    match PASSED_OVER.load(Ordering::Relaxed) {
        0 => Arch::new(),
        position => back_ends().nth(position).map_or(Arch::Scalar, |end| end.1),
    }
}

/// Tests bytes for membership in a set of 256 bits. Compilers do not find the shuffles for this.
#[derive(Clone, Copy)]
pub struct ByteSets(Arch);

impl Default for ByteSets {
    #[inline(always)]
    fn default() -> Self {
        Self(arch())
    }
}

impl ByteSets {
    /// Writes 0 for each byte that is not in the set, and another number for each that is.
    #[inline(always)]
    pub fn test(self, set: &[u8; 32], bytes: &[u8; 256], out: &mut [u8; 256]) {
        match self.0 {
            #[cfg(target_arch = "x86_64")]
            Arch::V4(simd) => Self::shuffle(*simd, set, bytes, out),
            #[cfg(target_arch = "x86_64")]
            Arch::V3(simd) => Self::shuffle(simd, set, bytes, out),
            _ => *out = bytes.map(|byte| set[usize::from(byte / 8)] & 1 << (byte % 8)),
        }
    }

    #[cfg(target_arch = "x86_64")]
    #[inline(always)]
    fn shuffle(simd: pulp::x86::V3, set: &[u8; 32], bytes: &[u8; 256], out: &mut [u8; 256]) {
        use bytemuck::cast;
        let (avx2, [low, high]) = (simd.avx2, cast::<_, [u128; 2]>(*set));
        let (low, high) = (cast([low; 2]), cast([high; 2]));
        let (bits, fifteen) = (cast([0x8040_2010_0804_0201_u64; 4]), cast([15_u8; 32]));
        for (&bytes, out) in bytes
            .as_chunks::<32>()
            .0
            .iter()
            .zip(out.as_chunks_mut::<32>().0)
        {
            let bytes = cast(bytes);
            let places = avx2._mm256_and_si256(avx2._mm256_srli_epi16::<3>(bytes), fifteen);
            let (low, high) = (
                avx2._mm256_shuffle_epi8(low, places),
                avx2._mm256_shuffle_epi8(high, places),
            );
            let bits = avx2._mm256_shuffle_epi8(bits, avx2._mm256_and_si256(bytes, fifteen));
            *out = cast(avx2._mm256_and_si256(avx2._mm256_blendv_epi8(low, high, bytes), bits));
        }
    }
}

/// Makes a closure `FnOnce` alone. Any other kind is called through a shim, which the compiler may
/// decline to inline, and then every vector instruction becomes a function call.
#[inline(always)]
pub fn once<Output, Call: FnOnce() -> Output>(call: Call) -> Call {
    call
}

/// Defines a function whose body is compiled once per back end, with `$simd` as its token.
/// Whatever the body calls with vectors must be `#[inline(always)]`, and cannot be a closure.
macro_rules! vectorized {
    ($(#[$meta:meta])* $vis:vis fn $name:ident $(<$life:lifetime>)? [$simd:ident]($($arg:ident: $kind:ty),* $(,)?)
        $(-> $output:ty)? $body:block) => {
        $(#[$meta])*
        #[inline]
        $vis fn $name $(<$life>)? ($($arg: $kind),*) $(-> $output)? {
            #[inline(always)]
            fn body<$($life,)? S: pulp::Simd>($simd: S, $($arg: $kind),*) $(-> $output)? $body

            use pulp::{Arch, Simd};
            use $crate::numeric::simd::{arch, once};
            match arch() {
                #[cfg(target_arch = "x86_64")]
                Arch::V4(simd) => Simd::vectorize(simd, once(#[inline(always)] move || body(simd, $($arg),*))),
                #[cfg(target_arch = "x86_64")]
                Arch::V3(simd) => Simd::vectorize(simd, once(#[inline(always)] move || body(simd, $($arg),*))),
                #[cfg(target_arch = "aarch64")]
                Arch::Neon(simd) => Simd::vectorize(simd, once(#[inline(always)] move || body(simd, $($arg),*))),
                _ => once(#[inline(never)] move || body(pulp::Scalar, $($arg),*))(),
            }
        }
    };
}
pub(crate) use vectorized;
