//! The terms whose sum is the function of a [`Design`].

use super::cycles::Cycle;
use super::design::Design;
use crate::tuning::process::{BIN_GROWTH, BINS, LENGTHSCALE, ROUGH, SHARPNESS, SMOOTH, TREND};
use dkp_core::{ModelBuilder, ParameterSpec};
use dkp_kernels::nodes::DayOf;
use dkp_kernels::{Combine, Fixed, Linear, Matern, SquaredExponential, nodes};

impl Design {
    /// Adds the term of f that bends in all columns together.
    fn curved(&self, builder: ModelBuilder, metric: &str) -> ModelBuilder {
        if let Some(kernel) = &self.slots.kernel {
            return builder.layer_from("curved", metric, Fixed::new(kernel.clone()));
        }
        let amplitude = self.likelihood.amplitude;
        builder
            .layer_from("curved", metric, Fixed::new(SquaredExponential::new().plus(Matern::new().smoothness(0.5))))
            .parameter("curved.kernel.terms.0.lengthscale", ParameterSpec::new().fixed())
            .parameter("curved.kernel.terms.0.variance", self.prior_of(SMOOTH, amplitude))
            .parameter("curved.kernel.terms.1.lengthscale", self.prior_of(LENGTHSCALE, 1.0))
            .parameter("curved.kernel.terms.1.variance", self.prior_of(ROUGH, amplitude))
    }

    /// Adds the terms of f, and names them.
    pub(super) fn terms(&self, builder: ModelBuilder, metric: &str) -> (ModelBuilder, Vec<String>) {
        let amplitude = self.likelihood.amplitude;
        let bins = BINS as f64 * (self.rows as f64 / 1_000.0).max(1.0).powf(BIN_GROWTH);
        let builder = self.curved(self.features(builder, "slopes", bins as usize), metric);
        let mut builder =
            self.line_and_level(builder, "features", SHARPNESS).parameter("line.shared", self.integrated());
        let mut terms = Vec::from(["curved", "slopes", "line", "level"].map(String::from));
        if !self.ordered_columns.is_empty() {
            builder = builder.node("trend", nodes::Trend::new(&self.ordered_columns));
            builder = builder.parameter("trend.variance", self.prior_of(TREND, amplitude));
            terms.push("trend".into());
        }
        for number in 1..=self.cycles.len() {
            let name = format!("cycle{number}");
            builder = builder
                .layer_from(&name, &format!("phase{number}"), Fixed::new(SquaredExponential::new()))
                .parameter(&format!("{name}.kernel.lengthscale"), self.prior_of(LENGTHSCALE, 1.0))
                .parameter(&format!("{name}.kernel.variance"), self.prior_of(SMOOTH, amplitude));
            terms.push(name);
        }
        (self.seasons(builder, &mut terms), terms)
    }

    /// Adds the days of the calendar to the `terms`, and the ways in which cycles change each other's shape.
    fn seasons(&self, mut builder: ModelBuilder, terms: &mut Vec<String>) -> ModelBuilder {
        for (number, (column, day_of)) in (1..).zip(&self.calendars) {
            let days = nodes::Calendar::new(column, *day_of);
            terms.push(format!("days{number}"));
            builder = builder.node(&format!("days{number}"), days.clone());
            let is_within_a_day =
                |cycle: &Cycle| cycle.column == *column && cycle.period <= 1.0 && *day_of == DayOf::Week;
            if let Some(cycle) = self.cycles.iter().position(is_within_a_day).map(|place| format!("cycle{}", place + 1))
            {
                let (kinds, name) = (format!("kinds{number}"), format!("{cycle}_by_weekday"));
                builder = builder.node(&kinds, days).node_from(&name, [cycle, kinds], nodes::Product::new());
                terms.push(name);
            }
        }
        if self.cycles.len() > 1 {
            builder = builder
                .node_from("both_cycles", ["cycle1", "cycle2"], nodes::Product::new())
                .layer_from("cycle1_by_cycle2", "both_cycles", Fixed::new(Linear::new()))
                .parameter("cycle1_by_cycle2.kernel.variance", self.prior_of(TREND, 1.0 / self.likelihood.amplitude));
            terms.push("cycle1_by_cycle2".into());
        }
        builder
    }
}
