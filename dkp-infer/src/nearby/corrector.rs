//! Works out what their neighbours add to a large table's summary, at any rows.

use super::local_solve::{Known, KnownFeatures, LocalSolve};
use super::search::{Neighbour, Search, smooth_step};
use crate::description::described::Description;
use crate::description::kept::Outline;
use crate::session::centred::Centred;
use crate::session::chunks::Rows;
use crate::session::features::{Features, Found};
use crate::session::recorder::Request;
use crate::threads::side_by_side;
use dkp_core::engine::{Corrections, Mode};
use dkp_core::{Device, Parameters, Result};
use dkp_tensor::{NoiseKey, Options};
use ndarray::{Array2, ArrayView2, Axis, s};
use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

/// As the variance that a row's neighbours are expected to remove falls from the second of these shares of the noise's to the first,
/// they fade out. So they cost nothing where they would change a deviation by under half a percent.
const WORTH: (f64, f64) = (0.01, 0.02);
/// The most features of kept rows that are remembered.
pub(crate) const MOST_KNOWN: usize = 1 << 24;
/// The rows in a chunk of features, for a few rows and for many.
const FEW_ROWS: usize = 2;
const MANY_ROWS: usize = 64;
/// The chunks of features that each thread gets in one run.
const FEATURE_CHUNKS: usize = 8;
/// The most rows that each thread corrects in one go, and the fewest that are worth a thread.
const SOLVES: usize = 64;
const FEWEST_SOLVES: usize = 4;
/// The neighbours that rows which are taken together share, unless those rows are more.
const SHARED_NEIGHBOURS: usize = 512;
/// The fewest searches that are worth a thread.
const SEARCHES_A_THREAD: usize = 16;

/// The preprocessed rows at which corrections are wanted.
#[derive(Clone, Copy)]
pub(crate) struct Query<'a> {
    pub x: ArrayView2<'a, f64>,
    /// The table of their adjustment.
    pub adjustment: Option<ArrayView2<'a, f64>>,
    /// If given, only the model's component with this place is corrected.
    pub component: Option<usize>,
    /// If they are a run of the kept rows, the number of the first. None is then its own neighbour.
    pub first_kept: Option<usize>,
}

impl<'a> Query<'a> {
    pub fn new(x: ArrayView2<'a, f64>, adjustment: Option<ArrayView2<'a, f64>>) -> Self {
        Self { x, adjustment, component: None, first_kept: None }
    }
}

/// A model of a large table, with its outline. It can be shared between threads.
#[derive(Debug)]
pub(crate) struct Corrector {
    description: Description,
    at_points: Description,
    parameters: Parameters,
    /// These programs are too small for a GPU.
    options: Options,
    outline: Arc<Outline>,
    search: OnceLock<Search>,
    idle: Mutex<Vec<Workspace>>,
}

/// The programs of one caller, which are recorded on first use. Each is for one component, or for the whole function.
#[derive(Debug, Default)]
struct Workspace {
    /// Also by whether the rows are few.
    features: HashMap<(Option<usize>, bool), Features>,
    solves: HashMap<Option<usize>, Vec<LocalSolve>>,
    known: KnownFeatures,
}

impl Corrector {
    pub fn new(model: Centred<'_>, outline: Arc<Outline>) -> Self {
        Self {
            description: model.description.clone(),
            at_points: model.description.keeping(outline.points.clone()),
            parameters: model.parameters.clone(),
            options: model.options.clone().device(Device::Cpu),
            outline,
            search: OnceLock::new(),
            idle: Mutex::default(),
        }
    }

    pub fn outline(&self) -> &Arc<Outline> {
        &self.outline
    }

    /// How far the neighbours of a row count, from zero to one, if the summary leaves out this variance there.
    pub fn worth(&self, residual: f64) -> f64 {
        smooth_step(residual * self.outline.usefulness, WORTH.0, WORTH.1)
    }

    /// The [table](Corrections::table) of the rows' corrections.
    pub fn corrections(&self, query: Query<'_>) -> Result<Array2<f64>> {
        self.using(|workspace| {
            let (features, neighbours) = self.neighbours(workspace, query)?;
            self.solved(workspace, query, features, &neighbours)
        })
    }

    /// The share of the variance that the summary leaves out at some rows which their neighbours remove, for the function where that is most.
    pub fn share_removed(&self, query: Query<'_>) -> Result<f64> {
        let (table, points) = (self.corrections(query)?, self.outline.points.count());
        let found = self.using(|workspace| self.features(workspace, None, query.x.nrows())?.of(query.x, None))?;
        let removed = |function: usize| table.column(Corrections::removed_column(function, points)).sum();
        Ok((0..self.outline.functions()).map(removed).fold(0.0, f64::max)
            / found.residuals.sum().max(f64::MIN_POSITIVE))
    }

    /// The program that [`together`](Self::together) takes, for up to this many rows.
    pub fn joint_solve(&self, rows: usize) -> Result<LocalSolve> {
        let most_rows = self.description.model.conditioning().map_or(1, |conditioning| conditioning.most_rows);
        let wanted = (rows * self.description.most_neighbours()).min(rows.max(SHARED_NEIGHBOURS));
        let request = self.model().request(Rows::together(rows));
        let request = Request { mode: Mode::Covariance, block_rows: wanted.min(most_rows), ..request };
        LocalSolve::new(self.model(), &self.outline, request)
    }

    /// The rows' corrections, and the [correlations](Corrections::correlations) that are left between them.
    ///
    /// Those are taken under one block for all the rows, which has the nearest neighbour of each, then the second nearest, and so on.
    pub fn together(&self, solve: &mut LocalSolve, query: Query<'_>) -> Result<[Array2<f64>; 2]> {
        self.using(|workspace| {
            let (features, neighbours) = self.neighbours(workspace, query)?;
            let ranks = 0..self.description.most_neighbours();
            let by_rank = ranks.flat_map(|rank| neighbours.iter().filter_map(move |own| own.get(rank)));
            let mut taken = BTreeSet::new();
            let block = by_rank.filter(|(row, _)| taken.insert(*row)).take(solve.room());
            let block = Vec::from_iter(block.map(|&(row, _)| (row, 1.0)));
            self.learn(workspace, block.iter())?;
            solve.set(self.model(), 0, features.view(), &block, &workspace.known)?;
            solve.session.set_chunk(0, query.x, None)?;
            solve.session.set_adjustment(0, query.adjustment)?;
            solve.session.runner.run(NoiseKey::new(0, 0))?;
            Ok([self.solved(workspace, query, features, &neighbours)?, solve.session.runner.array(solve.output, 0, 0)?])
        })
    }

    fn model(&self) -> Centred<'_> {
        Centred { description: &self.description, parameters: &self.parameters, options: &self.options }
    }

    fn search(&self) -> Result<&Search> {
        if let Some(search) = self.search.get() {
            return Ok(search);
        }
        let search = Search::new(self.model(), &self.outline)?;
        Ok(self.search.get_or_init(|| search))
    }

    fn using<T>(&self, work: impl FnOnce(&mut Workspace) -> Result<T>) -> Result<T> {
        let idle = || self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let mut workspace = idle().pop().unwrap_or_default();
        let result = work(&mut workspace);
        idle().push(workspace);
        result
    }

    fn features<'w>(
        &self,
        workspace: &'w mut Workspace,
        component: Option<usize>,
        rows: usize,
    ) -> Result<&'w mut Features> {
        let is_few = rows <= FEW_ROWS;
        let (chunks, length) =
            if is_few { (1, FEW_ROWS) } else { (self.options.thread_count() * FEATURE_CHUNKS, MANY_ROWS) };
        Ok(match workspace.features.entry((component, is_few)) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => place.insert(Features::new(
                self.model().with(&self.at_points),
                Rows::streamed(chunks, length),
                component,
            )?),
        })
    }

    /// The features of the rows, and the neighbours of each. Every component has those of the whole function.
    fn neighbours(&self, workspace: &mut Workspace, query: Query<'_>) -> Result<(Array2<f64>, Vec<Vec<Neighbour>>)> {
        let Found { features, residuals, .. } =
            self.features(workspace, None, query.x.nrows())?.of(query.x, query.adjustment)?;
        let worths = residuals.mapv(|residual| self.worth(residual));

        let mut neighbours = vec![Vec::new(); worths.len()];
        if worths.iter().all(|&worth| worth == 0.0) {
            return Ok((features, neighbours));
        }
        let search = self.search()?;
        let of_row = |row: usize| {
            let (place, own) = (self.outline.axes.dot(&features.row(row)), query.first_kept.map(|first| first + row));
            let mut neighbours = search.neighbours(&self.outline, query.x.row(row), place.view(), own);
            neighbours.iter_mut().for_each(|(_, taper)| *taper *= worths[row]);
            neighbours
        };

        let mut wanted = Vec::from_iter(neighbours.iter_mut().enumerate().filter(|(row, _)| worths[*row] > 0.0));
        let share = wanted.len().div_ceil(self.options.thread_count()).max(SEARCHES_A_THREAD);
        side_by_side(wanted.chunks_mut(share), |part| part.iter_mut().for_each(|(row, own)| **own = of_row(*row)));
        Ok((features, neighbours))
    }

    /// Makes the features of some neighbours known.
    fn learn<'n>(&self, workspace: &mut Workspace, neighbours: impl Iterator<Item = &'n Neighbour>) -> Result<()> {
        if workspace.known.len() * self.outline.points.count() > MOST_KNOWN {
            workspace.known.clear();
        }
        let new = BTreeSet::from_iter(neighbours.map(|&(row, _)| row).filter(|row| !workspace.known.contains_key(row)));
        let Some(kept) = self.description.kept.as_ref().filter(|_| !new.is_empty()) else { return Ok(()) };
        let rows = Vec::from_iter(new);
        // One program serves for any number of them, so that their rounding is the same.
        let Found { features, means, .. } =
            self.features(workspace, None, MANY_ROWS)?.of(kept.inputs().select(Axis(0), &rows).view(), None)?;
        let own = |place: usize| Known { features: features.row(place).to_owned(), means: means.row(place).to_owned() };
        workspace.known.extend(rows.into_iter().enumerate().map(|(place, row)| (row, own(place))));
        Ok(())
    }

    fn solved(
        &self,
        workspace: &mut Workspace,
        query: Query<'_>,
        mut features: Array2<f64>,
        neighbours: &[Vec<Neighbour>],
    ) -> Result<Array2<f64>> {
        let columns = self.description.correction_columns(&self.outline);
        let mut table = Array2::zeros((query.x.nrows(), columns));
        let wanted = Vec::from_iter((0..neighbours.len()).filter(|&row| !neighbours[row].is_empty()));
        if query.component.is_some() && !wanted.is_empty() {
            features =
                self.features(workspace, query.component, query.x.nrows())?.of(query.x, query.adjustment)?.features;
        }
        for run in wanted.chunks(self.options.thread_count() * SOLVES) {
            self.learn(workspace, run.iter().flat_map(|&row| &neighbours[row]))?;
            let share = run.len().div_ceil(self.options.thread_count()).max(FEWEST_SOLVES);
            let solves = workspace.solves.entry(query.component).or_default();
            while solves.len() < run.len().div_ceil(share) {
                solves.push(self.solve_of_one_row(query.component)?);
            }
            // Gathering a row's neighbours takes as long as solving for them, so each thread does both, within its own cache.
            let (known, mut found) = (&workspace.known, Array2::zeros((run.len(), columns)));
            let parts = solves.iter_mut().zip(run.chunks(share)).zip(found.axis_chunks_iter_mut(Axis(0), share));
            let outcomes = side_by_side(parts, |((solve, rows), mut found)| -> Result<()> {
                for (&row, result) in rows.iter().zip(found.axis_chunks_iter_mut(Axis(0), 1)) {
                    let own = s![row..=row, ..];
                    solve.set(self.model(), 0, features.slice(own), &neighbours[row], known)?;
                    solve.session.set_chunk(0, query.x.slice(own), None)?;
                    solve.session.set_adjustment(0, query.adjustment.map(|table| table.slice_move(own)))?;
                    solve.session.runner.run_chunks(NoiseKey::new(0, 0), 1)?;
                    solve.session.runner.get(solve.output, 0, 0, result)?;
                }
                Ok(())
            });
            outcomes.into_iter().collect::<Result<()>>()?;
            run.iter().zip(found.rows()).for_each(|(&row, found)| table.row_mut(row).assign(&found));
        }
        Ok(table)
    }

    fn solve_of_one_row(&self, component: Option<usize>) -> Result<LocalSolve> {
        let options = self.options.clone().threads(1);
        let model = Centred { options: &options, ..self.model() };
        let (request, block_rows) = (model.request(Rows::streamed(1, 1)), self.description.most_neighbours());
        LocalSolve::new(model, &self.outline, Request { component, block_rows, ..request })
    }
}
