//! Partitioned operations, which serve one subset of a subgroup in each turn of a loop.

use cranepipe_ir::{Bool, Typed, Value, Values};

use super::ballot_words;
use crate::error::Outcome;
use crate::operands::Class;
use crate::translator::Translator;

impl<'a> Translator<'a> {
    /// Gives each invocation the ballot of those whose value equals its own.
    pub(super) fn partition(&self, id: u32) -> Outcome<Values> {
        let subgroup = self.subgroup();
        let key = self.components(id, Class::Any)?;
        self.for_each_subset(&key, |is_member| {
            Ok(Values::from_slice(&ballot_words(subgroup.ballot(is_member))))
        })
    }

    /// As [`Self::for_each_subset`], where the ballot `id` names each invocation's subset.
    pub(super) fn for_each_subset_of(
        &self,
        id: u32,
        compute: impl FnOnce(Bool<'a>) -> Outcome<Values>,
    ) -> Outcome<Values> {
        let subgroup = self.subgroup();
        let named = subgroup.ballot_from(self.vector::<4>(id, Class::Integer)?);
        // Members of one subset need not agree on the bits of inactive invocations.
        let members = named & subgroup.ballot(self.builder.bool(true));
        self.for_each_subset(&[members.value()], compute)
    }

    /// Builds `compute` for each set of invocations with equal keys. It is told which invocations are in
    /// the set, and those get its results.
    fn for_each_subset(
        &self,
        key: &[Value],
        compute: impl FnOnce(Bool<'a>) -> Outcome<Values>,
    ) -> Outcome<Values> {
        let builder = self.builder;
        let subgroup = self.subgroup();
        let (label, _) = builder.begin_loop(&[], true);
        // The first invocation always leaves, even if its key is a NaN, so the loop ends.
        let is_member = subgroup.equals_first(key) | subgroup.is_first();
        let results = compute(is_member)?;
        builder.if_then(is_member, || builder.break_to(label, &results));
        Ok(builder.end(&[]))
    }
}
