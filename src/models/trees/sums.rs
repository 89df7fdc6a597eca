//! A sum of trees: a forest's means, or the boosted trees of format 2.

use super::nodes::Trees;
use crate::error::Result;
use crate::numeric::rows::Rows;
use crate::runtime::parallel;

/// The prediction is `offset` plus the value of one leaf of each tree.
#[derive(Clone, Debug)]
pub struct Boosted {
    pub trees: Trees,
    pub values: Vec<f64>,
    pub offset: f64,
}

impl Boosted {
    pub fn is_sound(&self) -> bool {
        self.trees.is_sound() && self.values.len() == self.trees.nodes.len()
    }

    pub fn predict(&self, objects: Rows<'_>, out: &mut [f64]) -> Result<()> {
        let share = self.trees.rows_per_task(objects.len());
        let tasks = objects.chunks(share).zip(out.chunks_mut(share));
        parallel::for_each(
            tasks,
            || (),
            |(), (objects, out)| {
                out.fill(self.offset);
                self.trees.for_each_leaf(
                    objects,
                    |_, _| true,
                    |row, leaf| out[row] += self.values[leaf],
                );
                Ok(())
            },
        )
    }
}
