"""The coded warnings that only out-of-bag jobs give."""

CODES = {
    "row_number_ignored": "A row-number column was not used as a feature.",
    "id_like_feature": "A feature has another value in nearly every row, as an id has.",
    "target_like_feature": "A feature all but equals the target, so the scores are probably too good.",
    "merged_categories": "Values of a text feature that differ only in letter case were taken as one.",
    "pooled_categories": "A text feature has over 100 values. The rarest share one column.",
    "fit_failures": "The estimator raised an error on some resamples or splits. They are left out.",
    "not_converged": "Some fits stopped before they converged.",
    "estimator_warning": "The estimator gave another warning. Each kind is reported once.",
    "early_stopping_off": "Early stopping was turned off, since copies of a row would leak across its split.",
    "skipped_resamples": "Some resamples leave no row out. They are left out.",
    "undefined_splits": "A metric has no value on some folds or hold-out splits. They are left out.",
    "positive_assumed": "No class is the positive one, so coefficients are signed towards the class named.",
    "never_left_out": "Over 5% of the rows were never left out, so no out-of-bag score reflects them.",
}
