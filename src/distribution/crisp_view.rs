//! The crisp distribution as a staircase of its own, which can be asked what Q can.

use super::{Atoms, Heights, Plan, Predictor, Reader, StepCdf, Steps, Summary, Visit};
use crate::error::Result;
use crate::numeric::bag::bracket;
use crate::numeric::rows::Rows;

/// A distribution that is given outright.
struct Discrete<'a>(Atoms<'a>);

impl Heights for Discrete<'_> {
    fn breakpoints(&self) -> usize {
        self.0.values.len()
    }

    fn total(&self) -> f64 {
        1.0
    }

    fn band(&self, level: usize) -> (f64, f64) {
        (self.0.mass_before(level), self.0.mass_before(level))
    }
}

impl StepCdf for Discrete<'_> {
    fn steps(&self) -> Steps<'_> {
        Steps::Uneven(self)
    }

    fn locate(&mut self, label: f64) -> (usize, usize) {
        bracket(self.0.values, label, label)
    }

    fn breakpoint(&mut self, index: usize) -> f64 {
        self.0.values[index]
    }

    fn sorted(&mut self) -> &[f64] {
        self.0.values
    }
}

/// Q's steps, rescaled to run from 0 to 1.
struct Rescaled<'a>(&'a mut dyn StepCdf);

impl Heights for Rescaled<'_> {
    fn breakpoints(&self) -> usize {
        self.0.steps().breakpoints()
    }

    fn total(&self) -> f64 {
        self.band(self.breakpoints()).0
    }

    fn band(&self, level: usize) -> (f64, f64) {
        let steps = self.0.steps();
        let height = steps.height(level, 0.5) - steps.height(0, 0.5);
        (height, height)
    }
}

impl StepCdf for Rescaled<'_> {
    fn steps(&self) -> Steps<'_> {
        Steps::Uneven(self)
    }

    fn locate(&mut self, label: f64) -> (usize, usize) {
        self.0.locate(label)
    }

    fn breakpoint(&mut self, index: usize) -> f64 {
        self.0.breakpoint(index)
    }

    fn sorted(&mut self) -> &[f64] {
        self.0.sorted()
    }

    fn tolerance(&self, breakpoint: f64) -> f64 {
        self.0.tolerance(breakpoint)
    }
}

/// A predictor whose rows are their crisp distributions.
pub struct CrispView<'a>(pub &'a dyn Predictor);

impl Predictor for CrispView<'_> {
    fn reader(&self, plan: Plan) -> Result<Box<dyn Reader + '_>> {
        Ok(Box::new(CrispReader {
            inner: self.0.reader(plan)?,
            labels: self.0.label_summary(),
        }))
    }

    fn label_summary(&self) -> Option<&Summary> {
        self.0.label_summary()
    }

    fn most_breakpoints(&self) -> usize {
        self.0.most_breakpoints()
    }

    fn block(&self) -> usize {
        self.0.block()
    }
}

struct CrispReader<'a> {
    inner: Box<dyn Reader + 'a>,
    labels: Option<&'a Summary>,
}

impl Reader for CrispReader<'_> {
    fn read(&mut self, objects: Rows<'_>, visit: &mut Visit<'_>) -> Result<()> {
        (self.inner).read(objects, &mut |at, row| {
            visit_crisp(at, row, self.labels, visit)
        })
    }
}

fn visit_crisp(
    at: usize,
    row: &mut dyn StepCdf,
    labels: Option<&Summary>,
    visit: &mut Visit<'_>,
) -> Result<()> {
    if let Some(atoms) = row.estimate() {
        return visit(at, &mut Discrete(atoms));
    }
    if let Some(body) = row.body() {
        return visit_crisp(at, body, labels, visit);
    }
    match (row.falling().is_empty(), row.steps().has_mass(), labels) {
        (true, true, _) => visit(at, &mut Rescaled(row)),
        (true, false, Some(labels)) => visit(at, &mut Discrete(labels.atoms())),
        _ => visit(at, row),
    }
}
