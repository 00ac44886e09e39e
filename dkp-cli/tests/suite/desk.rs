//! A place in which to run the binary.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

pub fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name)
}

/// A folder with a regression table and a classification table in it.
pub struct Desk(pub tempfile::TempDir);

impl Desk {
    pub fn new() -> Self {
        let desk = Self(tempfile::tempdir().unwrap());
        let write = |name: &str, target: fn(f64) -> String| {
            let rows = (0..60).map(|row| (f64::from(row * row).sin(), f64::from(row).cos()));
            desk.write_rows(name, "a,b,y", rows.map(|(a, b)| format!("{a},{b},{}\n", target(2.0 * a + 0.3 * b))));
        };
        write("numbers.csv", |f| (10.0 * f.sin()).to_string());
        write("classes.csv", |f| ["=1+1", "\"low, very\"", "top"][usize::from(f > -0.8) + usize::from(f > 0.8)].into());
        desk
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, text: impl AsRef<[u8]>) {
        dkp_test_support::write(&self.0, name, text);
    }

    /// Writes a table whose rows each end their own line.
    pub fn write_rows(&self, name: &str, header: &str, rows: impl IntoIterator<Item = String>) {
        self.write(name, format!("{header}\n{}", String::from_iter(rows)));
    }

    /// Writes a table of this size, whose `y` is the `target` of a smooth function of its first two columns.
    pub fn write_table(&self, name: &str, rows: u32, columns: u32, target: impl Fn(f64) -> String) {
        let mut text = String::from_iter((0..columns).map(|column| format!("x{column},"))) + "y\n";
        for row in 0..rows {
            let x = Vec::from_iter((0..columns).map(|column| f64::from(row * columns + column).powi(2).sin()));
            text.extend(x.iter().map(|x| format!("{x:.3},")));
            text += &(target((2.0 * x[0]).sin() + 0.3 * x[1]) + "\n");
        }
        self.write(name, text);
    }

    /// Brings some of the files in `tests/fixtures`.
    pub fn with(names: &[&str]) -> Self {
        let desk = Self::new();
        names.iter().for_each(|name| desk.write(name, std::fs::read(fixture(name)).unwrap()));
        desk
    }

    /// The columns of numbers in a command's CSV, by name. An empty cell is NaN.
    #[track_caller]
    pub fn columns(&self, line: &str) -> HashMap<String, Vec<f64>> {
        let text = self.ok(line);
        let rows = Vec::from_iter(text.lines().map(|line| Vec::from_iter(line.split(','))));
        let numbers = |column: usize| rows[1..].iter().map(|row| row[column].parse().unwrap_or(f64::NAN)).collect();
        rows[0].iter().enumerate().map(|(column, name)| ((*name).to_owned(), numbers(column))).collect()
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    pub fn text(&self, name: &str) -> String {
        String::from_utf8(self.read(name)).unwrap()
    }

    /// The exit code and the standard error of a script, in which `$0` is the binary.
    pub fn shell(&self, script: &str) -> (Option<i32>, String) {
        let mut shell = Command::new("sh");
        let output =
            shell.args(["-ec", script, env!("CARGO_BIN_EXE_dkp")]).current_dir(self.0.path()).output().unwrap();
        (output.status.code(), String::from_utf8(output.stderr).unwrap())
    }

    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_dkp"));
        command.args(line.split_whitespace()).current_dir(self.0.path());
        command
    }

    /// Standard output, of a command that succeeds.
    #[track_caller]
    pub fn ok(&self, line: &str) -> String {
        String::from_utf8(self.succeeds(line).stdout).unwrap()
    }

    /// Standard error, of a command that succeeds.
    #[track_caller]
    pub fn notes(&self, line: &str) -> String {
        String::from_utf8(self.succeeds(line).stderr).unwrap()
    }

    #[track_caller]
    fn succeeds(&self, line: &str) -> Output {
        let output = self.command(line).output().unwrap();
        assert!(output.status.success(), "dkp {line}: {}", String::from_utf8_lossy(&output.stderr));
        output
    }

    #[track_caller]
    pub fn json(&self, line: &str) -> serde_json::Value {
        serde_json::from_str(&self.ok(line)).unwrap()
    }

    #[track_caller]
    pub fn fails(&self, line: &str, words: &str) {
        let Output { status, stdout, stderr } = self.command(line).output().unwrap();
        let message = String::from_utf8(stderr).unwrap();
        assert!(status.code() == Some(1) && stdout.is_empty(), "dkp {line}: {status}");
        assert!(
            message.lines().count() == 1 && message.starts_with("error: ") && message.contains(words),
            "dkp {line}: {message}"
        );
    }
}
