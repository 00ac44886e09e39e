//! The predictive distribution of one target at one row.

use super::bounded::Support;
use super::normals::Normals;
use dkp_core::engine::Family;
use std::cell::OnceCell;

/// A difference of probabilities that is smaller than this has lost too many digits.
const RESOLVED: f64 = 1e-9;

/// `chance` × Σₖ wₖ p(z | θₖ), where y = `shift` + `stretch` z: what one model says of one form of the row.
pub(super) struct Term<'a> {
    pub chance: f64,
    pub family: &'a dyn Family,
    pub weights: &'a [f64],
    /// Those of each component in turn.
    pub parameters: &'a [f64],
    pub shift: f64,
    pub stretch: f64,
    pub support: Option<Support>,
    /// The least and the greatest y, each of which may have a probability of its own.
    pub range: (f64, f64),
}

impl Term<'_> {
    fn components(&self) -> impl Iterator<Item = (f64, &[f64])> {
        let weights = self.weights.iter().map(|weight| self.chance * weight);
        weights.zip(self.parameters.chunks_exact(self.parameters.len() / self.weights.len()))
    }

    fn own_units(&self, y: f64) -> f64 {
        (y - self.shift) / self.stretch
    }

    /// Its share of P(Y ≤ y).
    fn cdf(&self, y: f64) -> f64 {
        let (lower, upper) = self.range;
        if y < lower || y >= upper {
            return if y < lower { 0.0 } else { self.chance };
        }
        // A likelihood's bounds reach its family through other arithmetic, so they are tried from just inside.
        let margin = |bound: f64| 1e-12 * (1.0 + bound.abs());
        let (mut z, least, greatest) = (self.own_units(y), self.own_units(lower), self.own_units(upper));
        if self.support.is_none() && lower.is_finite() {
            z = z.max(least + margin(least));
        }
        if self.support.is_none() && upper.is_finite() {
            z = z.min(greatest - margin(greatest));
        }
        self.components().map(|(weight, parameters)| weight * self.family.cdf(parameters, z)).sum()
    }
}

/// The sum of some terms, whose chances add up to one.
pub(super) struct Mixture<'a> {
    terms: &'a [Term<'a>],
    /// That of all the terms, if they have the same. With `None`, the whole real line is searched.
    pub support: Option<Support>,
    /// The components as Gaussians, if they are such, once a probability has been asked for.
    normals: OnceCell<Option<Normals>>,
}

impl<'a> Mixture<'a> {
    pub fn new(terms: &'a [Term<'a>]) -> Self {
        let support = terms[0].support.filter(|&first| terms.iter().all(|term| term.support == Some(first)));
        Self { terms, support, normals: OnceCell::new() }
    }

    pub fn is_discrete(&self) -> bool {
        self.terms[0].family.is_discrete()
    }

    pub fn has_several_terms(&self) -> bool {
        self.terms.len() > 1
    }

    /// The least and the greatest value.
    pub fn range(&self) -> (f64, f64) {
        hull(self.terms.iter().map(|term| term.range))
    }

    /// The finite ends of the terms' ranges, at which F may jump.
    pub fn bounds(&self) -> impl Iterator<Item = f64> {
        let all = || self.terms.iter().flat_map(|term| [term.range.0, term.range.1]);
        let is_new =
            move |place: usize, bound: f64| bound.is_finite() && !all().take(place).any(|other| other == bound);
        all().enumerate().filter(move |&(place, bound)| is_new(place, bound)).map(|(_, bound)| bound)
    }

    /// The mean, and the variance, which includes the spread of the components' means.
    pub fn moments(&self) -> (f64, f64) {
        let (mut mass, mut mean, mut scatter) = (0.0, 0.0, 0.0);
        for term in self.terms {
            for (weight, parameters) in term.components() {
                let (own_mean, own_variance) = term.family.moments(parameters);
                let own_mean = term.shift + term.stretch * own_mean;
                let gap = own_mean - mean;
                mass += weight;
                mean += gap * weight / mass;
                scatter += weight * (own_variance * term.stretch.powi(2) + gap * (own_mean - mean));
            }
        }
        (mean, scatter / mass)
    }

    fn as_normals(&self) -> Option<Normals> {
        if self.bounds().next().is_some() {
            return None;
        }
        let mut normals = Normals::default();
        for term in self.terms {
            let mut is_listed = false;
            for (weight, parameters) in term.components() {
                term.family.normals(parameters, &mut |share, mean, deviation| {
                    normals.add(weight * share, term.shift + term.stretch * mean, term.stretch * deviation);
                    is_listed = true;
                });
            }
            is_listed.then_some(())?;
        }
        normals.are_usable().then_some(normals)
    }

    /// The mixture as one of Gaussians, if it is known to be one. F then rises everywhere and never jumps.
    pub fn normals(&self) -> Option<&Normals> {
        self.normals.get_or_init(|| self.as_normals()).as_ref()
    }

    pub fn cdf(&self, y: f64) -> f64 {
        self.normals().map_or_else(|| self.terms.iter().map(|term| term.cdf(y)).sum(), |normals| normals.cdf(y))
    }

    /// P(Y < y)
    pub fn chance_below(&self, y: f64) -> f64 {
        self.cdf(if self.is_discrete() { y.ceil() - 1.0 } else { y.next_down() })
    }

    /// P(Y = y), if y is the zero of an amount and has a probability of its own. It then has no density.
    pub fn chance_of_zero(&self, y: f64) -> Option<f64> {
        let has_atom = |term: &Term<'_>| term.support == Some(Support::Amounts) && y == term.shift && term.cdf(y) > 0.0;
        let jump = |term: &Term<'_>| term.cdf(y) - term.cdf(y.next_down());
        let ends_here = |term: &&Term<'_>| y == term.range.0 || y == term.range.1;
        self.terms.iter().any(has_atom).then(|| self.terms.iter().filter(ends_here).map(jump).sum())
    }

    pub fn log_density(&self, y: f64) -> f64 {
        ln_weighted_sum(self.terms.iter().flat_map(|term| {
            let z = term.own_units(y);
            term.components().map(move |(weight, at)| (weight / term.stretch, term.family.log_density(at, z)))
        }))
    }

    /// P(Y < `lower`) and P(Y ≤ `upper`), where either bound may be infinite.
    pub fn probabilities_of(&self, lower: f64, upper: f64) -> (f64, f64) {
        let below = if lower.is_finite() { self.chance_below(lower) } else { 0.0 };
        (below, if upper.is_finite() { self.cdf(upper) } else { 1.0 })
    }

    /// ln P(lower ≤ Y ≤ upper), where one bound may be infinite.
    pub fn log_probability(&self, lower: f64, upper: f64) -> f64 {
        let (is_discrete, (below, up_to)) = (self.is_discrete(), self.probabilities_of(lower, upper));
        if up_to - below > RESOLVED {
            return (up_to - below).ln();
        }

        // Far in a tail, the density is summed from the nearer bound outwards, over pieces that widen slowly.
        let (near, direction) = if below > 0.5 { (lower, 1.0) } else { (upper, -1.0) };
        let mut terms = Vec::new();
        let mut distance = 0.0;
        while distance < upper - lower + f64::from(is_discrete) && distance < 1e6 * (1.0 + near.abs()) {
            let (length, place) = if is_discrete {
                let length = (0.05 * distance).floor().max(1.0);
                (length, (distance + 0.5 * length).floor())
            } else {
                let length = (0.05 * distance).max(1e-7 * near.abs().max(1e-3)).min(upper - lower - distance);
                (length, distance + 0.5 * length)
            };
            terms.push((length, self.log_density(near + direction * place)));
            distance = (distance + length).max(distance.next_up());
        }
        ln_weighted_sum(terms.into_iter())
    }
}

/// The least range that holds all of `ranges`.
pub(super) fn hull(ranges: impl Iterator<Item = (f64, f64)>) -> (f64, f64) {
    ranges.fold((f64::INFINITY, f64::NEG_INFINITY), |all, one| (all.0.min(one.0), all.1.max(one.1)))
}

/// ln Σ weight × exp(term), without overflow.
fn ln_weighted_sum(terms: impl Iterator<Item = (f64, f64)>) -> f64 {
    let (mut largest, mut sum) = (f64::MIN, 0.0);
    for (weight, term) in terms {
        if term > largest {
            sum *= (largest - term).exp();
            largest = term;
        }
        sum += weight * (term - largest).exp();
    }
    largest + sum.ln()
}
