//! What a system must say about a test object.

use super::{Atoms, Even, Functional, Limits, Steps, Summary};
use crate::error::Result;
use crate::numeric::rows::Rows;

/// The predictive distribution of one test object. Breakpoints are finite; level `j` is the
/// stretch of labels that have `j` of them below.
pub trait StepCdf {
    fn steps(&self) -> Steps<'_>;

    /// The lowest and highest level that the label touches: the number of breakpoints below it and
    /// the number at or below it, ties judged within [`StepCdf::tolerance`]. It may be infinite.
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

    /// Names the training rows that this one is ranked among. Different bins share no row.
    fn bin(&self) -> f64 {
        0.0
    }

    /// The number of training rows that this one is ranked among, or what they are worth if their
    /// weights differ.
    fn ranked(&self) -> f64 {
        self.steps().total() - 1.0
    }

    /// The object's leverage, if the training rows' scores come from a fit that it joins.
    fn leverage(&self) -> f64 {
        0.0
    }

    /// The height at a label that touches several levels, unless it is linear in τ.
    fn tied_height(&self, _label: f64, _levels: (usize, usize), _tau: f64) -> Option<f64> {
        None
    }

    /// Rows with the same template have the same steps, and breakpoints at the same marks.
    fn template(&self) -> Option<u64> {
        None
    }

    fn mark(&mut self, index: usize) -> Mark {
        Mark::at(self.breakpoint(index))
    }

    /// The labels at some marks of this row's template.
    fn place(&self, marks: &[Mark], out: &mut [f64]) {
        for (out, mark) in out.iter_mut().zip(marks) {
            *out = mark.position;
        }
    }

    /// The one label that the row is known to have, if any. Q is clipped to it.
    fn certain(&self) -> Option<f64> {
        None
    }

    /// The crisp distribution, if it is estimated from all rows and not read off these steps.
    fn estimate(&mut self) -> Option<Atoms<'_>> {
        None
    }

    /// That estimate's mean, which takes no list of its atoms.
    fn estimated_mean(&self) -> Option<f64> {
        None
    }

    /// Another staircase, if that is the one which gives the crisp distribution.
    fn body(&mut self) -> Option<&mut dyn StepCdf> {
        None
    }

    /// How many of the breakpoints come before those of the body, if it has some of them.
    fn body_start(&self) -> Option<usize> {
        None
    }

    /// A number of the clipped crisp distribution, if it can be had without listing the atoms.
    fn shortcut(&mut self, _functional: Functional, _limits: Limits) -> Option<f64> {
        None
    }

    /// The crisp distribution, if many rows share it.
    fn summary(&mut self) -> Option<&Summary> {
        None
    }
}

/// A breakpoint as all the rows of a template know it: a position along one piece of the line.
#[derive(Clone, Copy)]
pub struct Mark {
    pub piece: usize,
    pub position: f64,
}

impl Mark {
    pub fn at(position: f64) -> Self {
        Self { piece: 0, position }
    }
}

/// Q(y, τ) = τ.
pub struct Uninformative;

impl StepCdf for Uninformative {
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
    /// Whether a row's [`StepCdf::shortcut`] would spare it that.
    pub functional: bool,
}

pub type Visit<'a> = dyn FnMut(usize, &mut dyn StepCdf) -> Result<()> + 'a;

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

    /// The training labels, if any are kept: the crisp distribution of a row with no breakpoints.
    fn label_summary(&self) -> Option<&Summary>;

    /// A bound on the number of breakpoints of any row.
    fn most_breakpoints(&self) -> usize;

    /// Objects are best read in multiples of this many.
    fn block(&self) -> usize {
        1
    }
}
