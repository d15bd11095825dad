use subtle::ConstantTimeEq;

/// A token, a cookie or a link's key. It has no `==`, which would tell by its speed how much of a guess is right.
#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub struct Secret(String);

impl Secret {
    pub fn new(text: impl Into<String>) -> Self {
        Self(text.into())
    }

    pub fn random() -> Self {
        Self(random_name() + &random_name() + &random_name())
    }

    pub fn matches(&self, offered: &str) -> bool {
        self.0.as_bytes().ct_eq(offered.as_bytes()).into()
    }

    pub fn reveal(&self) -> &str {
        &self.0
    }
}

/// Sixteen random hexadecimal digits.
pub fn random_name() -> String {
    format!("{:016x}", getrandom::u64().expect("the system has a source of randomness"))
}
