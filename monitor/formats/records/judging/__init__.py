"""Judging what each field is for, by its name and by what it holds."""

from monitor.formats.records.judging.case import Case
from monitor.formats.records.judging.series import find_keys
from monitor.formats.records.judging.times import check_times
from monitor.formats.records.judging.values import find_units, first_guess, require_value


def judge(case: Case) -> None:
    columns, known = case.columns, case.known
    for index in case.new:
        case.sample.asked = False
        known[columns.keys[index]] = first_guess(case, index)
        if case.sample.asked:
            case.doubted.add(columns.keys[index])
    check_times(case)
    if columns.finds_series:
        find_keys(case)
    find_units(case)
    require_value(case)
    for key in case.doubted:
        known[key].provisional = len(case.sample.rows()) < case.enough
