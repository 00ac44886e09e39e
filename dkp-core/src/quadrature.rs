//! Weighted points that stand for a Gaussian latent function.

use crate::{Context, Latent, Var};

impl Latent {
    /// Gauss–Hermite nodes with their weights, exact for polynomials of degree below 2 `count`. All functions move
    /// together, so this suits only an integrand in which each column depends on one of them.
    pub fn quadrature(&self, count: usize) -> Vec<(f64, Var)> {
        self.at_scores(gauss_hermite(count))
    }

    /// The weight and the value of f at each of `nodes`, which are standard scores with their weights.
    pub(crate) fn at_scores(&self, nodes: Vec<(f64, f64)>) -> Vec<(f64, Var)> {
        let deviation = self.variance().sqrt();
        nodes.into_iter().map(|(node, weight)| (weight, self.mean() + deviation * node)).collect()
    }

    /// `pairs` antithetic pairs of reparameterised draws, with their weights.
    pub fn samples(&self, pairs: usize, cx: &Context) -> Vec<(f64, Var)> {
        let (mean, deviation, weight) = (self.mean(), self.variance().sqrt(), 0.5 / pairs as f64);
        let offsets = (0..pairs).map(|pair| deviation * cx.row_normal(&format!("sample.{pair}"), mean.shape()));
        offsets.flat_map(|offset| [(weight, mean + offset), (weight, mean - offset)]).collect()
    }
}

/// The trapezoid rule under N(0, 1), with this many nodes on `each_side` of zero: each node with its weight.
pub(crate) fn even_nodes(each_side: i32, spacing: f64) -> Vec<(f64, f64)> {
    let scores = (-each_side..=each_side).map(|node| f64::from(node) * spacing);
    let density = |score: f64| (-0.5 * score * score).exp();
    let total: f64 = scores.clone().map(density).sum();
    scores.map(|score| (score, density(score) / total)).collect()
}

/// The roots of the `count`th Hermite polynomial, with their weights under N(0, 1).
pub(crate) fn gauss_hermite(count: usize) -> Vec<(f64, f64)> {
    // The orthonormal polynomials of degrees `count` and `count - 1`.
    let hermite = |x: f64| {
        (0..count)
            .map(|n| n as f64)
            .fold((1.0, 0.0), |(last, before), n| ((x * last - n.sqrt() * before) / (n + 1.0).sqrt(), last))
    };
    // Roots lie within ±2√n and at least π/√(n + ½) apart, so this grid brackets each alone. Its offset avoids zero.
    let spacing = 1.0 / (count as f64 + 0.5).sqrt();
    let brackets = (0..4 * count + 4).map(|index| (index as f64 - (2 * count + 2) as f64 + 0.37) * spacing);
    let roots = brackets.filter(|&low| (hermite(low).0 < 0.0) != (hermite(low + spacing).0 < 0.0)).map(|mut low| {
        let (mut high, negative_below) = (low + spacing, hermite(low).0 < 0.0);
        for _ in 0..60 {
            let middle = 0.5 * (low + high);
            if (hermite(middle).0 < 0.0) == negative_below { low = middle } else { high = middle }
        }
        low
    });
    roots.map(|root| (root, 1.0 / (count as f64 * hermite(root).1.powi(2)))).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn nodes_give_the_gaussian_moments() {
        for count in [4, 5, 12, 32, 64] {
            let nodes = super::gauss_hermite(count);
            assert_eq!(nodes.len(), count);
            for (power, moment) in [(0, 1.0), (1, 0.0), (2, 1.0), (4, 3.0), (6, 15.0)] {
                let found: f64 = nodes.iter().map(|(node, weight)| weight * node.powi(power)).sum();
                assert!((found - moment).abs() < 1e-11, "{count} nodes, power {power}: {found}");
            }
        }
    }
}
