//! The proxy for a URL, from the usual variables or else from the system's settings.
//!
//! reqwest reads the same variables, but it silently connects directly when it cannot parse one. It
//! also does not say which proxy a failed request went through.

use std::sync::LazyLock;

use anyhow::Context;
use hyper_util::client::proxy::matcher::Matcher;
use reqwest::Url;

use super::is_loopback;

const SCHEMES: [&str; 6] = ["http", "https", "socks4", "socks4a", "socks5", "socks5h"];

/// The proxy that requests to `url` go through. Requests to this machine never use a proxy.
pub(super) fn proxy_for(url: &Url) -> anyhow::Result<Option<Url>> {
    static SYSTEM: LazyLock<Matcher> = LazyLock::new(Matcher::from_system);
    let variable = |name: &str| Some(std::env::var_os(name)?.to_string_lossy().into_owned());
    choose(url, variable, &SYSTEM)
}

fn choose(
    url: &Url,
    variable: impl Fn(&str) -> Option<String>,
    system: &Matcher,
) -> anyhow::Result<Option<Url>> {
    let setting = |prefix: &str| {
        let name = format!("{prefix}_proxy");
        [name.to_uppercase(), name].into_iter().find_map(|name| {
            let value = variable(&name)?.trim().to_owned();
            (!value.is_empty()).then_some((name, value))
        })
    };
    let Ok(origin) = url.origin().ascii_serialization().parse() else { return Ok(None) };
    let exceptions = setting("no").unwrap_or_default().1;
    let everything_else = Matcher::builder().all("proxy").no(&*exceptions).build();
    if url.host_str().is_some_and(is_loopback)
        || exceptions == "*"
        || everything_else.intercept(&origin).is_none()
    {
        return Ok(None);
    }
    let Some((name, value)) = setting(url.scheme()).or_else(|| setting("all")) else {
        return Ok(system.intercept(&origin).and_then(|proxy| parse(&proxy.uri().to_string())));
    };
    // The message leaves out the value, which may hold a password.
    parse(&value).map(Some).with_context(|| {
        format!(
            "the proxy in {name} cannot be used: expected [SCHEME://][USER:PASSWORD@]HOST[:PORT], \
             where SCHEME is one of {}",
            SCHEMES.join(", ")
        )
    })
}

/// Reads a proxy's address. Its login may hold any character, as Windows' `DOMAIN\user` does.
fn parse(text: &str) -> Option<Url> {
    let (scheme, rest) = text.split_once("://").unwrap_or(("http", text));
    let (login, address) = rest.rsplit_once('@').unwrap_or(("", rest));
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    let mut url = Url::parse(&format!("{scheme}://{address}")).ok()?;
    url.set_username(user).ok()?;
    url.set_password(Some(password).filter(|password| !password.is_empty())).ok()?;
    let is_plain = SCHEMES.contains(&url.scheme()) && matches!(url.path(), "" | "/");
    (is_plain && url.as_str().parse::<hyper::Uri>().is_ok()).then_some(url)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(url: &str, variables: &str) -> anyhow::Result<String> {
        let variable = |name: &str| {
            let pairs = variables.split(' ').filter_map(|pair| pair.split_once('='));
            pairs.into_iter().find(|(key, _)| *key == name).map(|(_, value)| value.to_owned())
        };
        let proxy = choose(&url.parse().unwrap(), variable, &Matcher::builder().build());
        proxy.map(|url| url.map(String::from).unwrap_or_default())
    }

    #[test]
    fn a_setting_is_used_as_people_write_it() {
        for (variables, proxy) in [
            ("", ""),
            ("https_proxy=p:1", ""),
            ("http_proxy=p:3128", "http://p:3128/"),
            ("HTTP_PROXY= http_proxy=HTTP://p/ all_proxy=q", "http://p/"),
            ("ALL_PROXY=socks5h://p:1080", "socks5h://p:1080"),
            (r"http_proxy=http://CORP\ann:a#/@b@p:1", "http://CORP%5Cann:a%23%2F%40b@p:1/"),
            ("http_proxy=ann:a%40b@p:1", "http://ann:a%40b@p:1/"),
            ("http_proxy=ftp://p no_proxy=x,.project.test", ""),
        ] {
            assert_eq!(
                chosen("http://www.project.test/", variables).unwrap(),
                proxy,
                "{variables}"
            );
        }
        assert_eq!(chosen("http://127.0.0.1:7410/", "http_proxy=p").unwrap(), "");
        assert_eq!(chosen("http://192.0.2.1/", "http_proxy=p no_proxy=*").unwrap(), "");
    }

    #[test]
    fn a_setting_that_cannot_be_used_is_refused_without_its_password() {
        for value in ["ftp://ann:secret@p", "ann:secret@p:port", "http://", "http://p/auto.pac"] {
            let error = chosen("https://project.test/", &format!("https_proxy={value}"))
                .unwrap_err()
                .to_string();
            assert!(error.contains("in https_proxy") && !error.contains("secret"), "{error}");
        }
    }
}
