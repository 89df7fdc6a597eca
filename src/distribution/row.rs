//! What a system must say about a test object.

use super::{Even, Steps, Summary};
use crate::error::Result;
use crate::numeric::rows::Rows;

/// The predictive distribution of one test object. Breakpoints are finite; level `j` is the
/// stretch of labels that have `j` of them below.
pub trait Row {
    fn steps(&self) -> Steps<'_>;

    /// The lowest and highest level that the label touches: the number of breakpoints below it and
    /// the number at or below it, ties judged within [`Row::tolerance`]. It may be infinite.
    fn locate(&mut self, label: f64) -> (usize, usize);

    /// The breakpoint with `index` others before it.
    fn breakpoint(&mut self, index: usize) -> f64;

    fn sorted(&mut self) -> &[f64];

    /// The breakpoints in whichever order is cheapest. Asked only where steps are even.
    fn unsorted(&mut self) -> &[f64] {
        self.sorted()
    }

    /// One breakpoint, by its place in any fixed order. Asked only where steps are even.
    fn any_breakpoint(&mut self, index: usize) -> f64 {
        self.breakpoint(index)
    }

    /// How far from `breakpoint` a label still ties with it.
    fn tolerance(&self, _breakpoint: f64) -> f64 {
        0.0
    }

    /// The sorted labels at which Q steps down. R1a holds exactly when there are none.
    fn falling(&self) -> &[f64] {
        &[]
    }

    /// Names the training rows that this one is ranked among. Different pools share no row.
    fn pool(&self) -> f64 {
        0.0
    }

    /// Present where many rows are the same staircase, moved and stretched.
    fn pattern(&self) -> Option<Pattern> {
        None
    }

    /// A breakpoint before it was moved and stretched.
    fn pattern_breakpoint(&mut self, index: usize) -> f64 {
        self.breakpoint(index)
    }

    /// A shortcut for systems whose rows share a few distributions.
    fn summary(&mut self) -> Option<Placed<'_>> {
        None
    }
}

/// Rows with the same `name` have the same steps, and breakpoints `location + scale * v` for the
/// same values `v`.
pub struct Pattern {
    pub name: u64,
    pub location: f64,
    pub scale: f64,
}

impl Pattern {
    pub fn unmoved(name: u64) -> Self {
        Self {
            name,
            location: 0.0,
            scale: 1.0,
        }
    }
}

/// The distribution of `location + scale * v`, with `v` drawn from `summary`.
pub struct Placed<'a> {
    pub summary: &'a Summary,
    pub location: f64,
    pub scale: f64,
}

impl<'a> Placed<'a> {
    pub fn unmoved(summary: &'a Summary) -> Self {
        Self {
            summary,
            location: 0.0,
            scale: 1.0,
        }
    }
}

/// Q(y, τ) = τ.
pub struct Uninformative;

impl Row for Uninformative {
    fn steps(&self) -> Steps<'_> {
        Steps::Even(Even::default())
    }

    fn locate(&mut self, _: f64) -> (usize, usize) {
        (0, 0)
    }

    fn breakpoint(&mut self, _: usize) -> f64 {
        unreachable!("an uninformative row has no breakpoints")
    }

    fn sorted(&mut self) -> &[f64] {
        &[]
    }
}

/// What is about to be asked, so that a system can prepare. It never changes an answer.
#[derive(Clone, Copy, Debug)]
pub struct Plan {
    /// Test rows in the whole batch.
    pub rows: usize,
    /// Values asked of each row.
    pub values: usize,
    /// Whether every row will be asked for all its breakpoints.
    pub dense: bool,
    /// Whether those will be wanted in order.
    pub sorted: bool,
}

pub type Visit<'a> = dyn FnMut(usize, &mut dyn Row) -> Result<()> + 'a;

/// One thread's scratch space for reading rows.
pub trait Reader {
    /// Tells the one label that each object of the next `read` will be asked to locate.
    fn announce(&mut self, _labels: &mut dyn Iterator<Item = f64>) {}

    /// Calls `visit` with the position and the distribution of each object, in order.
    fn read(&mut self, objects: Rows<'_>, visit: &mut Visit<'_>) -> Result<()>;
}

/// A fitted system, as the distribution sees it.
pub trait Predictor: Sync {
    fn reader(&self, plan: Plan) -> Result<Box<dyn Reader + '_>>;

    /// All training labels, in any order: the crisp distribution of a row with no breakpoints.
    fn labels(&self) -> Vec<f64>;

    /// A bound on the number of breakpoints of any row.
    fn most_breakpoints(&self) -> usize;

    /// Objects are best read in multiples of this many.
    fn block(&self) -> usize {
        1
    }
}
