//! Kernel functions and their matrices.
//!
//! Points are the rows of a matrix. Matrices of kernel values have contiguous columns.

use std::sync::Arc;

use faer::linalg::matmul::matmul;
use faer::reborrow::ReborrowMut;
use faer::{Accum, Mat, MatMut, MatRef, Par};

use super::comparison::compare;
use super::profile::Profile;
use crate::error::Result;
use crate::runtime::state::{Callback, State, damaged};

/// Points whose own values one call of a callback gives.
const TILE: usize = 32;

/// A shape, applied to weighted columns, plus `linear` times the plain inner product.
#[derive(Clone)]
pub struct Kernel {
    pub shape: Shape,
    pub weights: Vec<f64>,
    pub linear: f64,
    /// Each row's noise variance gains this share of K(x, x), which bounds the condition number.
    pub nugget: f64,
}

#[derive(Clone)]
pub enum Shape {
    /// A function of the squared distance.
    Radial(Profile),
    /// (inner product + offset) ^ degree
    Polynomial {
        degree: i32,
        offset: f64,
    },
    Custom(Arc<dyn Callback>),
}

const PROFILES: [Profile; 4] = [
    Profile::Exponential,
    Profile::Matern32,
    Profile::Matern52,
    Profile::Rbf,
];

impl Kernel {
    pub fn width(&self) -> usize {
        self.weights.len()
    }

    /// Whether the columns themselves are a feature map.
    pub fn is_linear(&self) -> bool {
        matches!(
            self.shape,
            Shape::Polynomial {
                degree: 1,
                offset: 0.0
            }
        )
    }

    /// K(left, right)
    pub fn fill(&self, left: MatRef<f64>, right: MatRef<f64>, mut out: MatMut<f64>) -> Result<()> {
        self.fill_shape(left, right, out.rb_mut())?;
        self.add_linear_term(left, right, out);
        Ok(())
    }

    fn add_linear_term(&self, left: MatRef<f64>, right: MatRef<f64>, out: MatMut<f64>) {
        if self.linear > 0.0 {
            matmul(
                out,
                Accum::Add,
                left,
                right.transpose(),
                self.linear,
                Par::Seq,
            );
        }
    }

    /// K(left, right) without the linear term.
    pub fn fill_shape(
        &self,
        left: MatRef<f64>,
        right: MatRef<f64>,
        mut out: MatMut<f64>,
    ) -> Result<()> {
        if let Shape::Custom(callback) = &self.shape {
            return callback.fill(left, right, out);
        }
        self.fill_arguments(left, right, out.rb_mut());
        columns(out).for_each(|column| self.apply(column));
        Ok(())
    }

    /// K(points, points), and the shape's derivatives with respect to its argument, which are zero
    /// for a custom shape.
    pub fn values_and_slopes(&self, points: MatRef<f64>) -> Result<(Mat<f64>, Mat<f64>)> {
        let mut values = Mat::zeros(points.nrows(), points.nrows());
        self.fill_arguments(points, points, values.as_mut());
        let mut slopes = values.clone();
        match &self.shape {
            Shape::Custom(callback) => callback.fill(points, points, values.as_mut())?,
            _ => columns(values.as_mut()).for_each(|column| self.apply(column)),
        }
        self.add_linear_term(points, points, values.as_mut());
        columns(slopes.as_mut()).for_each(|column| match self.shape {
            Shape::Radial(profile) => profile.slopes(column),
            Shape::Polynomial { degree, offset } => column
                .iter_mut()
                .for_each(|value| *value = f64::from(degree) * (*value + offset).powi(degree - 1)),
            Shape::Custom(_) => column.fill(0.0),
        });
        Ok((values, slopes))
    }

    /// K(x, x) of each point.
    pub fn diagonal(&self, points: MatRef<f64>) -> Result<Vec<f64>> {
        let mut values = vec![0.0; points.nrows()];
        match &self.shape {
            Shape::Radial(_) => values.fill(1.0),
            Shape::Polynomial { .. } => {
                for (value, point) in values.iter_mut().zip(points.row_iter()) {
                    *value = point
                        .iter()
                        .zip(&self.weights)
                        .map(|(x, w)| x * x * w)
                        .sum();
                }
                self.apply(&mut values);
            }
            Shape::Custom(callback) => {
                for (index, values) in values.chunks_mut(TILE).enumerate() {
                    let tile = points.subrows(index * TILE, values.len());
                    let mut square = Mat::zeros(values.len(), values.len());
                    callback.fill(tile, tile, square.as_mut())?;
                    values
                        .iter_mut()
                        .enumerate()
                        .for_each(|(at, value)| *value = square[(at, at)]);
                }
            }
        }
        if self.linear > 0.0 {
            for (value, point) in values.iter_mut().zip(points.row_iter()) {
                *value += self.linear * point.squared_norm_l2();
            }
        }
        Ok(values)
    }

    fn fill_arguments(&self, left: MatRef<f64>, right: MatRef<f64>, out: MatMut<f64>) {
        let is_radial = matches!(self.shape, Shape::Radial(_));
        compare(is_radial, &self.weights, left, right, out);
    }

    fn apply(&self, arguments: &mut [f64]) {
        match self.shape {
            Shape::Radial(profile) => profile.values(arguments),
            Shape::Polynomial { degree, offset } => {
                arguments
                    .iter_mut()
                    .for_each(|value| *value = (*value + offset).powi(degree));
            }
            Shape::Custom(_) => {}
        }
    }

    pub fn save(&self, state: State) -> State {
        let shape = match &self.shape {
            Shape::Radial(profile) => vec![f64::from(*profile as u8)],
            Shape::Polynomial { degree, offset } => vec![f64::from(*degree), *offset],
            Shape::Custom(_) => Vec::new(),
        };
        state
            .with("shape", shape)
            .with("weights", &*self.weights)
            .with("linear", [self.linear])
            .with("nugget", [self.nugget])
    }

    pub fn restore(state: &State) -> Result<Self> {
        let shape = match (state.numbers("shape")?, &state.callback) {
            ([], Some(callback)) => Shape::Custom(callback.clone()),
            ([_], None) => Shape::Radial(PROFILES[state.count("shape", PROFILES.len() - 1)?]),
            (&[degree, offset], None) if degree >= 1.0 => Shape::Polynomial {
                degree: degree as i32,
                offset,
            },
            _ => return Err(damaged("shape")),
        };
        Ok(Self {
            shape,
            weights: state.numbers("weights")?.to_vec(),
            linear: state.number("linear")?,
            nugget: state.number("nugget")?,
        })
    }
}

/// The columns of a matrix whose columns are contiguous.
pub fn columns(matrix: MatMut<'_, f64>) -> impl Iterator<Item = &mut [f64]> {
    matrix.col_iter_mut().map(|column| {
        column
            .try_as_col_major_mut()
            .expect("columns are contiguous")
            .as_slice_mut()
    })
}
