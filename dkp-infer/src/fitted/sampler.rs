//! Joint draws over some rows, from a mixture: each draw comes whole from one member.

use super::mixture::{Fitted, Specialist};
use crate::description::described::{Description, checked_draws};
use crate::predict::joint::{JointMoments, LayerGrams};
use crate::predict::joint_program::{Joint, check_entries};
use crate::predict::outlook::Outlook;
use crate::predict::row_data::RowData;
use dkp_core::{Parameters, Result};
use ndarray::{Array3, AsArray, Axis, Ix2, s};
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};

/// Draws all rows together, layer by layer, from a [fitted model](Fitted::sampler) or from a [prior](Self::prior). With equal
/// seeds, draw k of the functions and of the Gram matrices is the same draw.
///
/// A mixture's members share the draws by their weights. A read-out that conditions on rows draws many rows a group at a time, each
/// given the nearest rows that it has drawn already.
#[derive(Clone, Debug)]
#[must_use]
pub struct Sampler {
    fitted: Fitted,
    draws: usize,
    seed: u64,
    from_prior: bool,
    /// The parameters as they began, if the model is unfitted.
    pub(super) starts: Option<Parameters>,
}

impl Fitted {
    /// The most rows whose functions or targets a [`sampler`](Self::sampler) draws together.
    pub fn most_joint_rows(&self) -> usize {
        self.parts.iter().map(|part| part.member.description.most_joint_rows()).min().unwrap_or(0)
    }

    /// Joint draws of the functions and of each layer's Gram matrix, from the posterior.
    pub fn sampler(&self) -> Sampler {
        let draws = self.parts.iter().map(|part| part.member.description.draws).sum();
        Sampler { fitted: self.clone(), draws, seed: self.description().seed, from_prior: false, starts: None }
    }
}

impl Sampler {
    /// Draws from the prior, with the kernels and other point estimates as they stand.
    pub fn ignoring_posterior(self) -> Self {
        Self { from_prior: true, ..self }
    }

    /// Sets the number of draws. The default is 100.
    pub fn draws(self, draws: usize) -> Self {
        Self { draws, ..self }
    }

    /// Sets the seed.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// The parameters, to change. A point estimate that is changed or frozen here is no longer drawn from its prior.
    pub fn parameters_mut(&mut self) -> &mut Parameters {
        self.fitted.parameters_mut()
    }

    /// The latent functions, indexed by draw, row and function. For real targets, the first are in the targets' units.
    pub fn functions<'a>(&self, x: impl AsArray<'a, f64, Ix2>) -> Result<Array3<f64>> {
        let x = x.into();
        self.fitted.require_common_latent()?;
        let mut all = self.gathered(self.shared(|joint| joint.functions(x))?)?;
        for specialist in &self.fitted.specialists {
            self.take_over(&mut all, specialist, self.fitted.functions_of(specialist), |own| own.functions(x))?;
        }
        Ok(all)
    }

    /// Draws of y in the user's units, indexed by draw, row and target. A class is given as its index.
    ///
    /// `given` has the rows' offsets, if the model takes any, and may have their error bars.
    pub fn targets<'a>(&self, x: impl AsArray<'a, f64, Ix2>, given: RowData<'_>) -> Result<Array3<f64>> {
        let x = x.into();
        let mut all = self.gathered(self.shared(|joint| joint.targets(x, given))?)?;
        for specialist in &self.fitted.specialists {
            let given = given.of_target(specialist.target, self.fitted.schema());
            self.take_over(&mut all, specialist, [(0, specialist.target)].into_iter(), |own| own.targets(x, given))?;
        }
        Ok(all)
    }

    /// Every Gram and kernel matrix between the rows, from the input's to the output's. Of a mixture, they are those whose
    /// paths all its members have, but for its [companions](Fitted::into_companion).
    pub fn grams<'a>(&self, x: impl AsArray<'a, f64, Ix2>) -> Result<Vec<LayerGrams>> {
        let (x, ((_, fitted), _)) = (x.into(), self.fitted.apart());
        let mut shares = Self { fitted, ..self.clone() }.shared(|joint| joint.grams(x))?;
        let paths = Vec::from_iter(shares[0].1.iter().map(|layer| layer.path.clone()));
        let of_path = |path: String| {
            let own = |(places, layers): &mut (Vec<usize>, Vec<LayerGrams>)| {
                Some((places.clone(), layers.remove(layers.iter().position(|layer| layer.path == path)?).draws))
            };
            let all = shares.iter_mut().map(own).collect::<Option<_>>()?;
            Some(self.gathered(all).map(|draws| LayerGrams { path, draws }))
        };
        paths.into_iter().filter_map(of_path).collect()
    }

    /// The mean and the covariance of the functions that [`functions`](Self::functions) draws. The output layer is
    /// integrated out, so they are exact if no hidden layer is random, and otherwise averages over the draws of those.
    pub fn moments<'a>(&self, x: impl AsArray<'a, f64, Ix2>) -> Result<JointMoments> {
        self.fitted.require_common_latent()?;
        let (x, parts) = (x.into(), &self.fitted.parts);
        let draws = checked_draws(self.draws)?.div_ceil(parts.len());
        let mut mixed = self.joint(0, draws).moments(x)?;
        let mut weight = parts[0].weight;
        for (index, part) in parts.iter().enumerate().skip(1) {
            weight += part.weight;
            let functions = (0..mixed.mean.ncols()).map(|function| (function, function));
            mixed.mix_in(part.weight / weight, &self.joint(index, draws).moments(x)?, functions);
        }
        for specialist in &self.fitted.specialists {
            mixed.mix_in(
                specialist.share,
                &self.of(specialist, self.draws).moments(x)?,
                self.fitted.functions_of(specialist),
            );
        }
        Ok(mixed)
    }

    /// What each member believes of each target at the rows `x`, whatever its likelihood. A target's weights add up to one.
    ///
    /// Each is the Gaussian with the moments of that member, over its own draws or over this sampler's if those are fewer.
    pub fn outlooks<'a>(&self, x: impl AsArray<'a, f64, Ix2>) -> Result<Vec<Outlook>> {
        let (x, mut all) = (x.into(), Vec::new());
        for (index, part) in self.fitted.parts.iter().enumerate() {
            let draws = checked_draws(self.draws)?.min(part.member.description.draws);
            all.extend(self.joint(index, draws).outlooks(x, part.weight)?);
        }
        for specialist in &self.fitted.specialists {
            let &Specialist { target, share, .. } = specialist;
            all.iter_mut().filter(|outlook| outlook.target == target).for_each(|outlook| outlook.weight *= 1.0 - share);
            for mut own in self.of(specialist, self.draws).outlooks(x)? {
                (own.target, own.weight) = (target, own.weight * share);
                all.push(own);
            }
        }
        Ok(all)
    }

    /// That of a specialist, with this many draws and a seed of its own.
    fn of(&self, specialist: &Specialist, draws: usize) -> Self {
        let seed = self.seed ^ (specialist.target as u64 + 1).rotate_right(32);
        Self { fitted: specialist.fitted.clone(), draws, seed, from_prior: self.from_prior, starts: None }
    }

    /// Replaces a specialist's share of `all` draws by its own, in each pair of its column and theirs.
    fn take_over(
        &self,
        all: &mut Array3<f64>,
        specialist: &Specialist,
        columns: impl Iterator<Item = (usize, usize)>,
        draw: impl Fn(&Self) -> Result<Array3<f64>>,
    ) -> Result<()> {
        let mut sampler = self.of(specialist, self.draws);
        let (mut generator, mut places) =
            (Xoshiro256PlusPlus::seed_from_u64(sampler.seed), Vec::from_iter(0..self.draws));
        places.shuffle(&mut generator);
        places.truncate((specialist.share * self.draws as f64 + generator.random::<f64>()) as usize);
        sampler.draws = places.len().max(1);
        let drawn = draw(&sampler)?;
        for (own, column) in columns {
            for (&place, draw) in places.iter().zip(drawn.outer_iter()) {
                all.slice_mut(s![place, .., column]).assign(&draw.column(own));
            }
        }
        Ok(())
    }

    /// What `draw` gives for each member that has a share of the draws, beside their places.
    ///
    /// The shares are exact to within one draw, and the order is random, so that any of the draws are a fair sample.
    fn shared<T>(&self, draw: impl Fn(&Joint<'_>) -> Result<T>) -> Result<Vec<(Vec<usize>, T)>> {
        let (mut generator, count) = (Xoshiro256PlusPlus::seed_from_u64(!self.seed), checked_draws(self.draws)?);
        let mut places = Vec::from_iter(0..count);
        places.shuffle(&mut generator);
        let (mut reach, mut start, mut shares) = (generator.random::<f64>(), 0, Vec::new());
        for (index, part) in self.fitted.parts.iter().enumerate() {
            reach += part.weight * count as f64;
            let end = if index + 1 == self.fitted.parts.len() { count } else { count.min(reach as usize) };
            if start < end {
                places[start..end].sort_unstable();
                shares.push((places[start..end].to_vec(), draw(&self.joint(index, end - start))?));
            }
            start = end;
        }
        Ok(shares)
    }

    /// The members' draws, each in its place.
    fn gathered(&self, mut shares: Vec<(Vec<usize>, Array3<f64>)>) -> Result<Array3<f64>> {
        if shares.len() == 1 {
            return Ok(shares.remove(0).1);
        }
        let (_, rows, columns) = shares[0].1.dim();
        check_entries(self.draws * rows * columns)?;
        let mut all = Array3::zeros((self.draws, rows, columns));
        for (places, draws) in shares {
            places
                .iter()
                .zip(draws.outer_iter())
                .for_each(|(&place, draw)| all.index_axis_mut(Axis(0), place).assign(&draw));
        }
        Ok(all)
    }

    fn joint(&self, index: usize, draws: usize) -> Joint<'_> {
        let (member, seed) = (&self.fitted.parts[index].member, self.seed ^ (index as u64).rotate_right(16));
        let description = Description { draws, seed, ..member.description.clone() };
        Joint {
            member,
            predictors: &self.fitted.parts[index].predictors,
            description,
            from_prior: self.from_prior,
            held: self.held_parameters(),
        }
    }

    /// If point estimates are drawn from their priors, the paths of those that the user has set or frozen, which are not.
    fn held_parameters(&self) -> Option<Vec<String>> {
        let (starts, now) = (self.starts.as_ref()?, self.fitted.parameters());
        let is_held = |path: &&str| now.get(path).ok() != starts.get(path).ok() || now.is_frozen(path).unwrap_or(false);
        Some(now.paths().filter(is_held).map(str::to_owned).collect())
    }
}
