//! The kernel machine's rows: from either path, and then back through the warp of the labels.

use super::exact::Exact;
use super::features::FeatureMap;
use super::warp::Unwarped;
use super::{KernelMachine, SHARE, Solver};
use crate::distribution::{Plan, Predictor, Reader, Visit};
use crate::error::Result;
use crate::numeric::rows::Rows;
use crate::systems::least_squares::Crossings;

pub fn reader(system: &KernelMachine, plan: Plan) -> Result<Box<dyn Reader + '_>> {
    let path = match &system.solver {
        Solver::Exact(exact) => Path::Exact(exact, Box::new(Crossings::new(system.setup.residual))),
        Solver::LowRank(map, linear) => Path::LowRank(map, linear.reader(plan)?),
    };
    Ok(Box::new(KernelReader {
        system,
        path,
        breakpoints: Vec::new(),
    }))
}

struct KernelReader<'a> {
    system: &'a KernelMachine,
    path: Path<'a>,
    breakpoints: Vec<f64>,
}

enum Path<'a> {
    Exact(&'a Exact, Box<Crossings>),
    LowRank(&'a FeatureMap, Box<dyn Reader + 'a>),
}

impl Reader for KernelReader<'_> {
    fn read(&mut self, objects: Rows<'_>, visit: &mut Visit<'_>) -> Result<()> {
        let KernelMachine {
            setup,
            training_rows,
            ..
        } = self.system;
        for (share, objects) in objects.chunks(SHARE).enumerate() {
            let visit: &mut Visit<'_> = &mut |at, row| match setup.warp {
                Some(warp) => visit(
                    share * SHARE + at,
                    &mut Unwarped::new(warp, row, &mut self.breakpoints),
                ),
                None => visit(share * SHARE + at, row),
            };
            match &mut self.path {
                Path::Exact(exact, crossings) => {
                    exact.read(setup, training_rows, objects, crossings, visit)?
                }
                Path::LowRank(map, linear) => {
                    map.with_features(objects, |features| linear.read(features, visit))?
                }
            }
        }
        Ok(())
    }
}
