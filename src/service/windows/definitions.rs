//! Writing a Windows command line and a scheduled task as text. This code is tested on every
//! platform.

use anyhow::ensure;
use quick_xml::escape::escape;

use super::DESCRIPTION;
use crate::service::Installation;
use crate::service::installation::text;

/// Joins `words` into a command line that a Windows program splits into the same words.
pub(super) fn command_line<'a>(words: impl IntoIterator<Item = &'a str>) -> anyhow::Result<String> {
    let line = words.into_iter().map(quoted).collect::<Vec<_>>().join(" ");
    // Windows replaces `%NAME%` and `$(Arg0)` in a stored command, and has no escape for them.
    ensure!(
        !line.contains('%') && !line.contains("$("),
        "a Windows service's command cannot hold `%` or `$(`; put that value in the settings file"
    );
    Ok(line)
}

/// Puts a word in quotes. Backslashes are literal except before a quote, where each must be
/// doubled.
fn quoted(word: &str) -> String {
    let close = |part: &str| {
        let backslashes = &part[part.trim_end_matches('\\').len()..];
        format!("{part}{backslashes}")
    };
    format!("\"{}\"", word.split('"').map(close).collect::<Vec<_>>().join("\\\""))
}

/// A task that runs `installation` at low priority, without a time limit, whenever `user` logs on.
pub(super) fn task(installation: &Installation, user: &str) -> anyhow::Result<String> {
    let program = escape(command_line([text(&installation.program)?.as_str()])?);
    let arguments = escape(command_line(installation.arguments.iter().map(String::as_str))?);
    let user = escape(user);
    Ok(format!(
        r#"<Task version="1.2" xmlns="http://schemas.microsoft.com/windows/2004/02/mit/task">
  <RegistrationInfo><Description>{DESCRIPTION}</Description></RegistrationInfo>
  <Triggers><LogonTrigger><UserId>{user}</UserId></LogonTrigger></Triggers>
  <Principals>
    <Principal id="User"><UserId>{user}</UserId><LogonType>InteractiveToken</LogonType></Principal>
  </Principals>
  <Settings>
    <MultipleInstancesPolicy>IgnoreNew</MultipleInstancesPolicy>
    <DisallowStartIfOnBatteries>false</DisallowStartIfOnBatteries>
    <StopIfGoingOnBatteries>false</StopIfGoingOnBatteries>
    <ExecutionTimeLimit>PT0S</ExecutionTimeLimit>
    <Priority>9</Priority>
    <RestartOnFailure><Interval>PT1M</Interval><Count>255</Count></RestartOnFailure>
  </Settings>
  <Actions Context="User">
    <Exec><Command>{program}</Command><Arguments>{arguments}</Arguments></Exec>
  </Actions>
</Task>
"#
    ))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::service::installation::tests::installation_with;

    #[test]
    fn backslashes_are_doubled_only_before_a_quote() {
        let line = command_line([r"C:\a b\", r#"say \"hi""#, r"\\host\share"]).unwrap();
        assert_eq!(line, r#""C:\a b\\" "say \\\"hi\"" "\\host\share""#);
    }

    #[test]
    fn what_windows_would_expand_is_refused() {
        for word in ["--name=%USERNAME%", "--name=$(Arg0)"] {
            assert!(command_line([word]).is_err(), "{word}");
        }
    }

    #[test]
    fn markup_stays_text_in_a_task() {
        let task = task(&installation_with(&["work", "--name=</Exec>&"]), "R&D\\ann").unwrap();
        assert!(task.contains("&quot;--name=&lt;/Exec&gt;&amp;&quot;</Arguments>"), "{task}");
        assert!(task.contains("<UserId>R&amp;D\\ann</UserId>"), "{task}");
    }
}
