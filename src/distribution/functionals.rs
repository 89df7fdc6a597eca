//! Answers about the crisp distribution, each by the cheapest way that a row offers.

use super::crisp::{cumulative_masses, uniform_index};
use super::height::level_of;
use super::query::each;
use super::{Atoms, Functional, Limits, Predictor, Question, StepCdf, Steps, Summary};
use crate::error::Result;

pub struct CrispAnswerer<'a> {
    predictor: &'a dyn Predictor,
    clipped: Vec<f64>,
}

impl<'a> CrispAnswerer<'a> {
    pub fn new(predictor: &'a dyn Predictor) -> Self {
        Self {
            predictor,
            clipped: Vec::new(),
        }
    }

    /// Answers a question about the crisp distribution, or returns false if there is none.
    pub fn answer(
        &mut self,
        question: Question,
        values: &[f64],
        limits: Limits,
        row: &mut dyn StepCdf,
        out: &mut [f64],
    ) -> Result<bool> {
        if let (Question::Mean, Limits::NONE) = (question, limits)
            && let Some(mean) = row.estimated_mean()
        {
            out[0] = mean;
            return Ok(true);
        }
        if let Some(atoms) = row.estimate() {
            return answer_from_atoms(question, values, self.clip(atoms, limits), out)
                .map(|()| true);
        }
        if let Some(body) = row.body() {
            return self.answer(question, values, limits, body, out);
        }
        let steps = row.steps();
        let (count, is_even) = (steps.breakpoints(), matches!(steps, Steps::Even(_)));
        if !steps.has_mass() {
            let Some(labels) = self.predictor.label_summary() else {
                return Ok(false);
            };
            return (self.answer_from_summary(question, values, limits, labels, out))
                .map(|()| true);
        }
        if question == Question::AtomCount {
            out[0] = count as f64;
            return Ok(true);
        }
        if is_even && question == Question::Sample && values.len() < count / 4 {
            each(values, |at, uniform| {
                out[at] = limits.clip(row.any_breakpoint(uniform_index(uniform, count)));
            })?;
            return Ok(true);
        }
        if question.is_functional() {
            let mut is_answered = true;
            each_functional(question, values, |at, functional| {
                match is_answered.then(|| row.shortcut(functional, limits)) {
                    Some(Some(answer)) => out[at] = answer,
                    _ => is_answered = false,
                }
            })?;
            if is_answered {
                return Ok(true);
            }
        }
        if let Some(summary) = row.summary() {
            return (self.answer_from_summary(question, values, limits, summary, out))
                .map(|()| true);
        }
        if !is_even && question == Question::Sample && values.len() < count / 64 {
            each(values, |at, uniform| {
                let index = row.steps().drawn(uniform);
                out[at] = limits.clip(row.breakpoint(index));
            })?;
            return Ok(true);
        }
        let cumulative = cumulative_masses(row.steps());
        let atoms = Atoms {
            values: match question {
                Question::Mean | Question::Std | Question::Sample if is_even => row.unsorted(),
                _ => row.sorted(),
            },
            cumulative: cumulative.as_deref(),
        };
        answer_from_atoms(question, values, self.clip(atoms, limits), out).map(|()| true)
    }

    fn clip<'b>(&'b mut self, atoms: Atoms<'b>, limits: Limits) -> Atoms<'b> {
        if limits == Limits::NONE {
            return atoms;
        }
        self.clipped.clear();
        (self.clipped).extend(atoms.values.iter().map(|&value| limits.clip(value)));
        Atoms {
            values: &self.clipped,
            ..atoms
        }
    }

    fn answer_from_summary(
        &mut self,
        question: Question,
        values: &[f64],
        limits: Limits,
        summary: &Summary,
        out: &mut [f64],
    ) -> Result<()> {
        let atoms = summary.atoms();
        let is_whole =
            limits.0 <= atoms.values[0] && atoms.values[atoms.values.len() - 1] <= limits.1;
        match question {
            Question::AtomCount => out[0] = atoms.values.len() as f64,
            Question::Sample => each(values, |at, uniform| {
                out[at] = limits.clip(atoms.draw(uniform));
            })?,
            Question::Mean if is_whole => out[0] = summary.mean,
            Question::Std if is_whole => out[0] = summary.std,
            Question::Crps if is_whole => each(values, |at, label| out[at] = summary.crps(label))?,
            _ => answer_from_atoms(question, values, self.clip(atoms, limits), out)?,
        }
        Ok(())
    }
}

/// Past Q's last step nothing is known, so the mean of such a tail may lie anywhere up to the limit.
pub fn open_tails(
    question: Question,
    levels: &[f64],
    limits: Limits,
    row: &dyn StepCdf,
    out: &mut [f64],
) {
    let (steps, is_upper) = (row.steps(), question == Question::UpperMean);
    let is_open = |level: f64| match level_of(steps, level, 0.5) {
        _ if !steps.has_mass() => false,
        0 => !is_upper,
        level => is_upper && level > steps.breakpoints(),
    };
    if levels.iter().any(|&level| is_open(level)) && row.estimated_mean().is_none() {
        for (out, _) in out
            .iter_mut()
            .zip(levels)
            .filter(|(_, level)| is_open(**level))
        {
            *out = if is_upper { limits.1 } else { limits.0 };
        }
    }
}

/// The question must be one that `is_functional`.
#[inline(always)]
fn each_functional(
    question: Question,
    values: &[f64],
    mut answer: impl FnMut(usize, Functional),
) -> Result<()> {
    match question {
        Question::Mean => answer(0, Functional::Mean),
        Question::Std => answer(0, Functional::Std),
        _ => each(values, |at, value| {
            let functional = match question {
                Question::Crps => Functional::Crps(value),
                Question::LowerMean => Functional::MeanBetween(0.0, value),
                _ => Functional::MeanBetween(value, 1.0),
            };
            answer(at, functional);
        })?,
    }
    Ok(())
}

fn answer_from_atoms(
    question: Question,
    values: &[f64],
    atoms: Atoms<'_>,
    out: &mut [f64],
) -> Result<()> {
    match question {
        _ if question.is_functional() => each_functional(question, values, |at, functional| {
            out[at] = atoms.functional(functional);
        })?,
        Question::Sample => each(values, |at, uniform| out[at] = atoms.draw(uniform))?,
        Question::AtomCount => out[0] = atoms.values.len() as f64,
        _ => {
            let count = atoms.values.len();
            let (listed, masses) = out.split_at_mut(out.len() / 2);
            listed[..count].copy_from_slice(atoms.values);
            listed[count..].fill(atoms.values[count - 1]);
            for (index, mass) in masses[..count].iter_mut().enumerate() {
                *mass = atoms.mass(index);
            }
            masses[count..].fill(0.0);
        }
    }
    Ok(())
}

/// Answers for one distribution that is given outright, as sorted atoms and their masses.
pub fn answer_from_masses(
    question: Question,
    values: &[f64],
    atoms: &[f64],
    masses: &[f64],
    out: &mut [f64],
) -> Result<()> {
    let mut cumulative = vec![0.0; masses.len() + 1];
    for (at, mass) in masses.iter().enumerate() {
        cumulative[at + 1] = cumulative[at] + mass;
    }
    let total = cumulative[masses.len()];
    cumulative.iter_mut().for_each(|mass| *mass /= total);
    let atoms = Atoms {
        values: atoms,
        cumulative: Some(&cumulative),
    };
    answer_from_atoms(question, values, atoms, out)
}
