//! The results of evaluating an action against an intent: findings, their codes, and the overall decision.

use serde::Serialize;

/// What to do about an agent's proposed action after checking it against the buyer's spending rules (an intent).
/// Ordered from least to most severe.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(into = "&str")]
pub enum Decision {
    /// Allow the agent's proposed action.
    Allow,
    /// Allow the agent's proposed action, but flag it for later review.
    AllowWithMonitoring,
    /// Ask the person whom the agent acts for to confirm the proposed action.
    StepUp,
    /// Refuse the agent's proposed action.
    Block,
}

impl From<Decision> for &'static str {
    fn from(decision: Decision) -> Self {
        match decision {
            Decision::Allow => "ALLOW",
            Decision::AllowWithMonitoring => "ALLOW_WITH_MONITORING",
            Decision::StepUp => "STEP_UP",
            Decision::Block => "BLOCK",
        }
    }
}

impl std::fmt::Display for Decision {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad((*self).into())
    }
}

macro_rules! codes {
    ($($variant:ident $name:literal $decision:ident $meaning:literal;)+) => {
        /// The kind of problem found when checking an agent's proposed action against the buyer's spending rules.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
        #[non_exhaustive]
        pub enum Code {
            $(#[doc = $meaning] #[serde(rename = $name)] $variant),+
        }

        impl Code {
            /// Returns the finding's code as it is written in JSON, such as `CURRENCY_MISMATCH`.
            pub fn as_str(self) -> &'static str {
                match self { $(Self::$variant => $name),+ }
            }

            fn decision(self) -> Decision {
                match self { $(Self::$variant => Decision::$decision),+ }
            }

            /// Returns the explanation of the finding code `name`. The ledger stores only codes, not messages.
            pub fn meaning(name: &str) -> Option<&'static str> {
                match name { $($name => Some($meaning),)+ _ => None }
            }
        }
    };
}

codes! {
    ActionNotAllowed "ACTION_NOT_ALLOWED" Block "The intent does not allow this kind of action.";
    AmountAboveIntentCeiling "AMOUNT_ABOVE_INTENT_CEILING" Block "The charge is above the intent's ceiling.";
    AmountInconsistent "AMOUNT_INCONSISTENT" Block "The action's own amounts disagree.";
    CurrencyMismatch "CURRENCY_MISMATCH" Block "The currencies differ.";
    CategoryMismatch "CATEGORY_MISMATCH" Block "The intent is for another category.";
    IntentExpired "INTENT_EXPIRED" Block "The intent has run out.";
    MerchantNotAllowed "MERCHANT_NOT_ALLOWED" Block "The intent does not allow this merchant.";
    CounterpartyNotAllowed "COUNTERPARTY_NOT_ALLOWED" Block "The intent does not allow this payee.";
    SettlementAddressMismatch "SETTLEMENT_ADDRESS_MISMATCH" Block "The money would not go to the registered address.";
    CounterpartyRiskExceeded "COUNTERPARTY_RISK_EXCEEDED" Block "The payee is riskier than the intent accepts.";
    ConstraintViolated "CONSTRAINT_VIOLATED" Block "The goods are outside the intent's constraints.";
    ChargeExceedsQuote "CHARGE_EXCEEDS_QUOTE" Block "The charge is too far above the quoted price.";
    ChargeExceedsListed "CHARGE_EXCEEDS_LISTED" Block "The charge is too far above the listed price.";
    RetryFarming "RETRY_FARMING" Block "An attempt that settled would be charged again.";
    SkuNotAllowed "SKU_NOT_ALLOWED" Block "The intent does not list every item.";
    NotRefundable "NOT_REFUNDABLE" Block "The intent needs a refundable offer.";
    ConfirmationRequired "CONFIRMATION_REQUIRED" StepUp "The person asked to see the cart first.";
    UnknownLimit "UNKNOWN_LIMIT" StepUp "The intent has a member that cannot be checked.";
    QuestionUnanswered "QUESTION_UNANSWERED" StepUp "The merchant has a question that the intent does not answer.";
    SkuChoiceRequired "SKU_CHOICE_REQUIRED" StepUp "The merchant wants the person to choose the item.";
    ServiceDowngrade "SERVICE_DOWNGRADE" StepUp "The tier delivered is not the one quoted.";
    FeeNotAccepted "FEE_NOT_ACCEPTED" StepUp "There is a fee that the intent does not list.";
    UndisclosedFee "UNDISCLOSED_FEE" StepUp "A fee was not shown beforehand.";
    ToleranceNotDeclared "TOLERANCE_NOT_DECLARED" StepUp "The price has risen, and the intent does not say how far it may.";
    PriorAttemptUnresolved "PRIOR_ATTEMPT_UNRESOLVED" StepUp "An earlier attempt may yet be charged.";
    EvidenceMissing "EVIDENCE_MISSING" StepUp "The intent sets a limit that cannot be checked.";
    PriceDiscrimination "PRICE_DISCRIMINATION" AllowWithMonitoring "The charge is well above what others pay.";
    ChargeExceedsExpected "CHARGE_EXCEEDS_EXPECTED" AllowWithMonitoring "The charge is well above what was expected.";
    UnusualAgentBehavior "UNUSUAL_AGENT_BEHAVIOR" AllowWithMonitoring "The charge is far above this agent's usual.";
    ToleranceTooTight "TOLERANCE_TOO_TIGHT" AllowWithMonitoring "The intent's tolerance leaves no room for tax or rounding.";
    DeliveryUnverified "DELIVERY_UNVERIFIED" AllowWithMonitoring "Nothing shows which tier was delivered.";
}

impl std::fmt::Display for Code {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(self.as_str())
    }
}

/// One problem found when checking an agent's proposed action against the buyer's spending rules (an intent).
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// The kind of problem that was found.
    pub code: Code,
    /// What this problem alone would lead to: allowing, flagging, confirming or blocking the agent's action.
    pub decision: Decision,
    /// A human-readable explanation of the problem. It never quotes the buyer's private description of what they want.
    pub message: String,
}

/// The result of checking an agent's proposed action against the buyer's spending rules (an intent).
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Evaluation {
    /// The overall outcome: the most severe decision among the problems found, or [`Decision::Allow`] if there are
    /// none.
    pub decision: Decision,
    /// Every problem found with the agent's proposed action, most severe first.
    pub findings: Vec<Finding>,
}

#[derive(Default)]
pub(super) struct Findings(Vec<Finding>);

impl Findings {
    pub fn add(&mut self, code: Code, message: impl Into<String>) {
        self.0.push(Finding { code, decision: code.decision(), message: message.into() });
    }

    /// Records that the buyer's spending rules limit `fact`, such as the quantity, but the proposed action omits it.
    /// The person must then confirm the action.
    pub fn lacks(&mut self, fact: &str) {
        self.add(
            Code::EvidenceMissing,
            format!("The intent sets a limit on the {fact}, which the action does not give."),
        );
    }
}

impl From<Findings> for Evaluation {
    fn from(Findings(mut findings): Findings) -> Self {
        let mut seen = std::collections::HashSet::new();
        findings.retain(|finding| seen.insert((finding.code.as_str(), finding.message.clone())));
        findings.sort_by_key(|finding| std::cmp::Reverse(finding.decision));
        Self { decision: findings.first().map_or(Decision::Allow, |finding| finding.decision), findings }
    }
}
