//! The command that agents run. Whatever happens, it ends soon and with status 0.

use std::io::{self, Read, Write};
use std::sync::{Mutex, OnceLock};
use std::time::Duration;
use std::{env, panic, process, thread};

use backtrail_agents::{Agent, Payload};
use backtrail_core::{AgentEvent, Home, Moment, Reply};
use clap::Args;
use strum::VariantNames;

use super::chore::Chore;
use super::options::word;

/// Leaves time to mark the gap within the two seconds that are promised.
const PATIENCE: Duration = Duration::from_millis(1850);
const LARGEST_PAYLOAD: u64 = 256 << 20;

#[derive(Args)]
pub struct Hook {
    /// The agent, whose event is read as JSON from standard input
    #[arg(value_parser = word::<Agent>(Agent::VARIANTS))]
    pub agent: Agent,
}

/// One hook at work, as its own thread and its watchdog both see it.
struct Call {
    agent: Agent,
    home: Option<Home>,
    payload: OnceLock<Payload>,
    /// Held from the first answer until the process ends, so that there is no second.
    answering: Mutex<()>,
}

impl Hook {
    /// The plain `backtrail hook AGENT`, which is too frequent to build the whole parser for.
    pub fn from_plain_arguments() -> Option<Self> {
        let arguments: Vec<_> = env::args_os().skip(1).collect();
        let [command, agent] = &arguments[..] else { return None };
        Some(Self { agent: agent.to_str().filter(|_| command == "hook")?.parse().ok()? })
    }

    pub fn run(self) -> ! {
        let home = Home::of_user(env::vars_os().collect()).ok();
        let call: &Call = Box::leak(Box::new(Call {
            agent: self.agent,
            home,
            payload: OnceLock::new(),
            answering: Mutex::new(()),
        }));
        panic::set_hook(Box::new(|fault| call.give_up(&format!("a fault in Backtrail: {fault}"))));
        // Without a thread, the agent's own timeout still holds.
        thread::Builder::new()
            .spawn(|| {
                thread::sleep(PATIENCE);
                call.finish_in_background();
                call.give_up(
                    "it took more than two seconds, at work or waiting for another Backtrail command",
                );
            })
            .ok();
        match call.hear() {
            Ok(reply) => call.answer(reply.for_agent.as_deref(), &reply.for_user),
            Err(reason) => call.give_up(&reason),
        }
    }
}

impl Call {
    fn hear(&self) -> Result<Reply, String> {
        let mut json = Vec::new();
        io::stdin().take(LARGEST_PAYLOAD).read_to_end(&mut json).map_err(|error| error.to_string())?;
        let payload = Payload::parse(self.agent, &json)
            .map_err(|error| format!("the agent's event could not be read: {error}"))?;
        let Some((event, home)) = self.payload.get_or_init(|| payload).event().zip(self.home.as_ref()) else {
            return Ok(Reply::default());
        };
        let reply = home.hear(&event).map_err(|error| format!("{error}; {}", error.hint))?;
        if let Some(workspace) = &reply.workspace {
            if !workspace.has_watcher() && workspace.can_be_watched() {
                Chore::Watch.start(home, workspace.root()).ok();
            }
            if event.moment == Moment::TurnEnds && workspace.project().is_retention_due().unwrap_or(false) {
                Chore::Retain.start(home, workspace.root()).ok();
            }
        }
        Ok(reply)
    }

    fn payload(&self) -> &Payload {
        self.payload.get_or_init(|| Payload::unknown(self.agent))
    }

    fn event(&self) -> Option<(&Home, AgentEvent)> {
        self.home.as_ref().zip(self.payload().event())
    }

    /// A capture that is too slow for one hook would be too slow for each.
    fn finish_in_background(&self) {
        if let Some((home, event)) = self.event()
            && let Some(root) = home.root_for(&event)
        {
            Chore::Capture.start(home, &root).ok();
        }
    }

    fn give_up(&self, reason: &str) -> ! {
        let gap = self.event().and_then(|(home, event)| home.note_gap(&event, reason));
        self.answer(None, &Vec::from_iter(gap.map(|gap| gap.warning())))
    }

    fn answer(&self, context: Option<&str>, messages: &[String]) -> ! {
        let _only = self.answering.lock();
        let message = (!messages.is_empty()).then(|| messages.join("\n"));
        if let Some(reply) = self.payload().reply(context, message.as_deref()) {
            writeln!(io::stdout(), "{reply}").ok();
        }
        process::exit(0)
    }
}
