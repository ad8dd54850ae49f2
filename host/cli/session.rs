//! What the verbs that make one call have in common.

use std::ffi::{OsStr, OsString};
use std::io::{self, IsTerminal, Write};
use std::pin::pin;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use super::arguments::Options;
use crate::caller::{Caller, Surface};
use crate::config::OPERATOR;
use crate::text::CLEAR_LINE;
use crate::{Builder, Cordon, Datasource, Dialect, Envelope, RefusalKind, Request, os, sandbox};

/// A call that ends sooner than this shows no clock.
const CLOCK_APPEARS_AFTER: Duration = Duration::from_millis(500);
const CLOCK_TICK: Duration = Duration::from_millis(100);

impl Options {
    pub(super) fn org(&self) -> &str {
        self.org.as_deref().unwrap_or(OPERATOR)
    }

    pub(super) fn caller(&self, surface: Surface) -> Caller {
        let (user, role, tags) = (self.user.clone(), self.role.clone(), self.tags.iter().cloned().collect());
        Caller { user, role, tags, ..Caller::new(self.org().into(), surface) }
    }

    /// With `--org`, `database` can only be a name, which the call itself looks up.
    pub(super) fn builder(&self, database: Option<&OsStr>) -> Builder {
        let mut builder = Cordon::builder().limits(self.limits.overrides());
        builder.inputs.file = self.config.clone();
        builder.inputs.only = database.filter(|_| self.org() == OPERATOR).map(OsStr::to_owned);
        builder
    }

    /// For a command that ends by itself, where the flags that were typed cap every other source of limits.
    pub(super) fn one_shot_builder(&self, database: Option<&OsStr>) -> Builder {
        let mut builder = self.builder(database);
        builder.inputs.limits_are_ceiling = true;
        builder
    }

    pub(super) fn build(&self, builder: Builder) -> Result<Cordon> {
        let cordon = builder.build()?;
        let (org, deployment) = (self.org(), cordon.deployment());
        // If the store does not answer, the call itself says so.
        let may_be_stored = || cordon.stored_orgs().is_some_and(|stored| !matches!(stored.store.org(org), Ok(None)));
        let is_known = org == OPERATOR || deployment.orgs.contains_key(org) || may_be_stored();
        ensure!(is_known, "no organisation is named {org}; add [orgs.{org}] to the file that --config names");
        self.role.iter().try_for_each(|role| deployment.known().check_role(role)).map_err(anyhow::Error::msg)?;
        Ok(cordon)
    }
}

/// On Ctrl-C or SIGTERM.
pub(super) fn shut_down_on_signal(cordon: &Cordon) -> io::Result<()> {
    let (signal, cordon) = (os::termination_signal()?, cordon.clone());
    tokio::spawn(async move {
        signal.await;
        cordon.shutdown().await;
    });
    Ok(())
}

pub(super) struct Session {
    pub(super) cordon: Cordon,
    pub(super) caller: Caller,
    database: Option<OsString>,
    has_config: bool,
}

impl Session {
    pub(super) fn open(options: &Options, database: Option<OsString>) -> Result<Self> {
        let builder = options.one_shot_builder(database.as_deref());
        Ok(Self {
            cordon: options.build(builder)?,
            caller: options.caller(Surface::Cli),
            database,
            has_config: options.config.is_some(),
        })
    }

    /// A session whose only datasource has no database.
    pub(super) fn offline(options: &Options, dialect: Dialect) -> Result<Self> {
        ensure!(options.org.is_none(), "an organisation has only its own datasources; name one in place of --dialect");
        let name = dialect.as_str();
        let builder = options.builder(Some(name.as_ref())).datasource(Datasource::offline(name, dialect));
        Ok(Self {
            cordon: options.build(builder)?,
            caller: options.caller(Surface::Cli),
            database: None,
            has_config: options.config.is_some(),
        })
    }

    /// None for the operator, whose deployment holds only the datasource that was asked for.
    pub(super) fn datasource(&self) -> Option<String> {
        self.database.as_ref().filter(|_| *self.caller.org != *OPERATOR).map(|name| name.to_string_lossy().into_owned())
    }

    pub(super) fn address<T>(&self, request: Request<T>) -> Request<T> {
        Request { caller: self.caller.clone(), datasource: self.datasource(), ..request }
    }

    /// Waits for the answer, with a clock on a terminal. Ctrl-C cancels the call, which then answers.
    pub(super) async fn finish<T>(&self, call: impl Future<Output = Envelope<T>>) -> Result<Envelope<T>> {
        shut_down_on_signal(&self.cordon)?;
        let mut started = Instant::now();
        let mut clock = tokio::time::interval_at((started + CLOCK_APPEARS_AFTER).into(), CLOCK_TICK);
        let (is_watched, mut clock_is_shown) = (io::stderr().is_terminal(), false);
        let mut call = pin!(call);
        let mut envelope = loop {
            tokio::select! {
                biased;
                envelope = &mut call => break envelope,
                _ = clock.tick(), if is_watched => {
                    if sandbox::is_showing_progress() {
                        started = Instant::now();
                        continue;
                    }
                    clock_is_shown = true;
                    _ = write!(io::stderr(), "{CLEAR_LINE}running for {:.1}s; Ctrl-C stops it", started.elapsed().as_secs_f64());
                }
            }
        };
        if clock_is_shown {
            _ = write!(io::stderr(), "{CLEAR_LINE}");
        }
        self.cordon.shutdown().await;

        if let (Some(refusal), Some(typed)) = (&mut envelope.refusal, &self.database)
            && refusal.kind == RefusalKind::DatabaseFile
            && self.cordon.deployment().is_ad_hoc
        {
            let as_name = if self.has_config { " (no datasource has that name)" } else { "" };
            refusal.reason = format!("{}{as_name}: {}", typed.display(), refusal.reason);
        }
        Ok(envelope)
    }
}
