//! Nodes whose results show exactly what the engine gave them.

use std::collections::BTreeMap;

use ddpipe_plugin::prelude::*;

/// Leaves a mark in the data folder, so that tests can count real calls.
fn note_call(host: &dyn Host, kind: &str) {
    use std::io::Write;
    if !host.checking() {
        let log = std::fs::File::options().create(true).append(true).open(host.data_folder().join(kind));
        log.unwrap().write_all(b".").unwrap();
    }
}

/// Gives `y = x`, in a row for each epoch.
#[derive(Deserialize, JsonSchema)]
struct Echo {
    #[schemars(range(min = -1000))]
    x: f64,
    epochs: Option<Vec<u32>>,
    file: Option<File>,
    #[serde(default)]
    offsets: BTreeMap<String, f64>,
    #[serde(default)]
    note: String,
}

impl Node for Echo {
    const NAME: &str = "echo";
    type Output = Table;

    fn run(self, host: &dyn Host) -> Result<Table> {
        note_call(host, Self::NAME);
        assert!(self.x != 666.0, "unlucky");
        if self.x == 13.0 {
            return Err(Error::input("not 13").at("x"));
        }
        let read =
            |file: File| std::fs::read_to_string(file.0).map_err(Error::input)?.parse::<f64>().map_err(Error::input);
        let y = self.x + self.offsets.values().sum::<f64>() + self.file.map_or(Ok(0.0), read)?;
        let mut table = match self.epochs {
            Some(epochs) => Table::default().with_key("epoch", Vec::from_iter(epochs.into_iter().map(f64::from))),
            None => {
                return Ok(Table { about: vec!["echo".into(), self.note], ..Table::default().with("y", vec![y]) });
            }
        };
        table = table.clone().with("y", vec![y; table.rows()]);
        Ok(table)
    }
}

/// Gives `y = x²`, and how many values came in the call.
#[derive(Deserialize, JsonSchema)]
struct Square {
    x: Along,
    #[serde(default)]
    shift: f64,
}

impl Node for Square {
    const NAME: &str = "square";
    type Output = Vec<Table>;

    fn run(self, host: &dyn Host) -> Result<Vec<Table>> {
        note_call(host, Self::NAME);
        Ok(self.x.0.iter().map(|x| Table::default().with("y", vec![x * x + self.shift])).collect())
    }
}

/// Gives `x` as the one input and target of each split.
#[derive(Deserialize, JsonSchema)]
struct Source {
    x: f64,
}

impl Node for Source {
    const NAME: &str = "source";
    type Output = Data;

    fn run(self, host: &dyn Host) -> Result<Data> {
        note_call(host, Self::NAME);
        if self.x == 13.0 && !host.checking() {
            return Err(Error::input("not 13").at("x"));
        }
        let targets = Array::filled(host, [1, 1], |zeros: &mut [f64]| {
            assert!(self.x != 666.0, "unlucky");
            zeros[0] += self.x;
        });
        let inputs = Array::new(host, [1, 1], &[self.x]);
        let (train, (facts, about)) = (Split { inputs, rows: None, targets }, Default::default());
        Ok(Data { test: train.clone(), train, validation: None, classes: None, normalisation: None, facts, about })
    }
}

/// Gives its data's target times `factor`.
#[derive(Deserialize, JsonSchema)]
struct Scale {
    data: Data,
    factor: f64,
}

impl Node for Scale {
    const NAME: &str = "scale";
    type Output = Table;

    fn run(self, host: &dyn Host) -> Result<Table> {
        Ok(Table::default().with("y", vec![self.factor * self.data.train.targets.to_f64(host)?[0]]))
    }
}

/// Gives its input, or only the row with the lowest `y`.
#[derive(Deserialize, JsonSchema)]
struct Pass {
    table: Table,
    #[serde(default)]
    lowest: bool,
    #[serde(default, rename = "over")]
    _over: Over,
    #[serde(default, rename = "at")]
    _at: At,
}

impl Node for Pass {
    const NAME: &str = "pass";
    type Output = Table;

    fn run(self, _: &dyn Host) -> Result<Table> {
        let y = self.table.numbers("y")?;
        let lowest = (0..y.len()).min_by(|&a, &b| y[a].total_cmp(&y[b])).filter(|_| self.lowest);
        Ok(lowest.map_or(self.table.clone(), |row| self.table.take(&[row])))
    }
}

/// Lists what each of its layers got.
#[derive(Deserialize, JsonSchema)]
struct Sheet {
    #[schemars(extend("x-inherits" = true))]
    panels: Option<Vec<Panel>>,
    #[serde(flatten)]
    own: Panel,
}

#[derive(Deserialize, JsonSchema)]
struct Panel {
    #[schemars(extend("x-inherits" = true))]
    layers: Option<Vec<Layer>>,
    #[serde(flatten)]
    own: Layer,
}

#[derive(Deserialize, JsonSchema)]
struct Layer {
    table: Option<Table>,
    column: Option<String>,
    #[serde(rename = "at")]
    _at: Option<At>,
}

impl Node for Sheet {
    const NAME: &str = "sheet";
    const GATHERS_ALL: bool = true;
    type Output = Figure;

    fn run(self, _: &dyn Host) -> Result<Figure> {
        let mut lines = Vec::new();
        for (p, panel) in self.panels.unwrap_or(vec![self.own]).into_iter().enumerate() {
            for (l, layer) in panel.layers.unwrap_or(vec![panel.own]).into_iter().enumerate() {
                let table = layer.table.ok_or_else(|| Error::input("no table"))?;
                let column = table.column(layer.column.as_deref().unwrap_or("y"));
                let cells = &column.map_err(|error| error.at(format!("panels.{p}.layers.{l}.column")))?.cells;
                let cells: Vec<_> = (0..cells.rows()).map(|row| cells.show(row)).collect();
                lines.push(format!("{} ({})", cells.join(" "), table.about.join(" ").trim()));
            }
        }
        Ok(Figure { files: Vec::new(), numbers: Table::default().with("layer", lines) })
    }
}

ddpipe_plugin::plugin!(node Echo, node Square, node Source, node Scale, node Pass, node Sheet);
