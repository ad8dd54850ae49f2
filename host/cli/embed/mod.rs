//! `sqlcordon embed`, which the Python and Node libraries run as their child. Each comes with its own binary, so the
//! protocol may change in any release.
//!
//! A line is a number, a space and JSON. The first is [`Open`], and each later one a call, whose answer has the same
//! number. A number alone cancels that call, and `close` ends the process. Whoever writes these is trusted to say who is calling.

mod call;
mod values;

use std::collections::HashMap;
use std::io::{self, BufRead, Write};
use std::path::PathBuf;
use std::sync::mpsc::{self, Sender};
use std::thread;
use std::time::Duration;

use anyhow::{Result, ensure};
use serde::Deserialize;
use serde_json::json;
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::reload;
use crate::{Cordon, Overrides, os};

const CHECK_PARENT_EVERY: Duration = Duration::from_millis(250);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Open {
    database: Option<String>,
    config: Option<PathBuf>,
    #[serde(deserialize_with = "Overrides::deserialize")]
    limits: Overrides,
}

pub(super) async fn run() -> Result<bool> {
    let (mut interrupts, parent) = (os::Interrupts::listen()?, os::parent_id());
    let (mut lines, answers) = (read_lines(), write_lines());
    let Some((number, first)) = lines.recv().await else { return Ok(true) };
    let cordon = match open(&first) {
        Ok(cordon) => cordon,
        Err(error) => {
            writeln!(io::stdout(), "{number} {}", json!({"error": format!("{error:#}")}))?;
            return Ok(false);
        }
    };
    answers.send(format!("{number} {{}}"))?;

    let (mut running, mut cancels) = (JoinSet::new(), HashMap::<String, CancellationToken>::new());
    let mut parent_checks = tokio::time::interval(CHECK_PARENT_EVERY);
    // A fork of the parent can keep the input open after the parent has ended.
    while os::parent_id() == parent {
        let (number, text) = tokio::select! {
            line = lines.recv() => match line {
                Some(line) => line,
                None => break,
            },
            Some(ended) = running.join_next() => {
                cancels.remove(&ended?);
                continue;
            }
            // A terminal sends Ctrl-C to the parent too, which decides whether to go on.
            () = interrupts.next() => {
                cancels.values().for_each(CancellationToken::cancel);
                continue;
            }
            _ = parent_checks.tick() => continue,
        };
        if text.is_empty() {
            cancels.get(&number).inspect(|cancel| cancel.cancel());
            continue;
        }
        let (cancel, cordon, answers) = (CancellationToken::new(), cordon.clone(), answers.clone());
        cancels.insert(number.clone(), cancel.clone());
        running.spawn(async move {
            _ = answers.send(format!("{number} {}", call::answer(&cordon, &text, cancel).await));
            number
        });
    }
    cordon.shutdown().await;
    Ok(true)
}

fn open(text: &str) -> Result<Cordon> {
    let Open { database, config, limits } = serde_json::from_str(text)?;
    ensure!(
        database.is_some() || config.is_some(),
        "there is nothing to connect to: name a database, or a config file"
    );
    let in_force = config.as_deref().and_then(reload::stamp);
    let mut builder = Cordon::builder().limits(limits);
    (builder.inputs.file, builder.inputs.only) = (config.clone(), database.map(Into::into));
    builder.inputs.loads_in_background = true;
    let cordon = builder.build()?;
    if let Some(path) = config {
        tokio::spawn(reload::on_change(cordon.clone(), path, in_force));
    }
    os::raise_limit_on_open_files();
    Ok(cordon)
}

/// Each as its number and its JSON.
fn read_lines() -> UnboundedReceiver<(String, String)> {
    let (sender, lines) = unbounded_channel();
    thread::spawn(move || {
        io::stdin().lock().lines().map_while(Result::ok).take_while(|line| line != "close").try_for_each(|line| {
            let (number, text) = line.split_once(' ').unwrap_or((&line, ""));
            sender.send((number.to_owned(), text.to_owned()))
        })
    });
    lines
}

/// On a thread of its own, so that a parent that is slow to read holds up no cancel.
fn write_lines() -> Sender<String> {
    let (sender, lines) = mpsc::channel::<String>();
    thread::spawn(move || lines.into_iter().try_for_each(|line| io::stdout().write_all((line + "\n").as_bytes())));
    sender
}
