"""What the labels are: their keys, names, values and regions. This is settled here, and nothing later asks again."""

import functools
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from segscore import limits
from segscore.arrays import Ints
from segscore.errors import UsageError
from segscore.masks.runs import Lookup
from segscore.options.labels import FOREGROUND, Entry, Key, LabelChoice, name_key
from segscore.table.parts import Label, VoxelClass, sort_key

WHITE = 255
SPARE_VALUES = 2**40  # from here on lie the values that pairing makes up for names that only one side has
_MOST_REMEMBERED = 256  # values, up to which a LabelSet is kept for the next batch


class Meaning(NamedTuple):
    """What a pair's values stand for, beyond themselves. Pairs with one meaning can share a LabelSet."""

    names: tuple[tuple[int, str], ...] = ()
    overlaps: tuple[tuple[int, tuple[int, ...]], ...] = ()  # values that stand for several others
    has_only_names: bool = False  # the values were made up in reading
    is_colour: bool = False  # so its only names are those of colours, which it may lack
    zero_is_label: bool = False
    white_is_one: bool = False


class Sheet(NamedTuple):
    """Labels that share no voxel, so that one pass over the runs serves them all."""

    columns: Ints  # their places among all labels, and last the spare column
    codes: Lookup  # from a value to its label's place in this sheet, counted from 1
    class_codes: Ints  # the same for each class, counted from 1


class LabelSet(NamedTuple):
    labels: tuple[Label, ...]
    sheets: list[Sheet]
    classes: tuple[VoxelClass, ...]
    class_of: Lookup  # from a value to its place in `classes`


def reads_255_as_1(
    reference_values: Collection[int], prediction_values: Collection[int], choice: LabelChoice, ignored: Collection[int]
) -> bool:
    """Whether both masks are binary, 255 is in them or in the labels, and nothing says that it is anything else."""
    if len(reference_values) > 2 or len(prediction_values) > 2 or WHITE in ignored:
        return False
    sides = [{*reference_values, 0}, {*prediction_values, 0}]
    if not all(side in ({0}, {0, 1}, {0, WHITE}) for side in sides):
        return False
    named = [set(entry.members) - {0} for entry in choice.listed]
    if {0, WHITE} not in sides and not any(WHITE in members for members in named):
        return False
    return all(members <= {1, WHITE} for members in named) and not ({1} in named and {WHITE} in named)


def make_label_set(
    values: Collection[int], meaning: Meaning, choice: LabelChoice, ignored: frozenset[int], *, as_one: bool
) -> LabelSet:
    """The labels of masks that hold `values`. With `as_one`, they all form the one label `foreground`."""
    limits.check(len(values), limits.LABELS, "labels")
    make = _remembered if len(values) <= _MOST_REMEMBERED else _label_set
    return make(frozenset(values), meaning, choice, ignored, as_one or choice.mode == "foreground")


def _label_set(
    values: frozenset[int], meaning: Meaning, choice: LabelChoice, ignored: frozenset[int], as_one: bool
) -> LabelSet:
    names, stands_for = dict(meaning.names), dict(meaning.overlaps)
    if meaning.white_is_one:
        stands_for[WHITE] = (1,)
    own_values = set(values - stands_for.keys() - ignored)
    for value in values & stands_for.keys():
        own_values.update(stands_for[value])

    if choice.listed:
        members = {}
        value_of = {name_key(name): value for value, name in names.items()}
        for entry in choice.listed:
            key = names.get(entry.key, entry.key) if isinstance(entry.key, int) else entry.key
            members[key] = _values_of(entry, value_of, meaning)
        regions = {entry.key for entry in choice.listed if entry.is_region}
    else:
        if as_one or not (choice.mode == "all" or meaning.zero_is_label):
            own_values.discard(0)
        regions = set()
        members = {FOREGROUND: list(own_values)} if as_one else _each_alone(own_values, names, meaning)
    if as_one:
        return _foreground({value for found in members.values() for value in found} - ignored, values, stands_for)

    labels = [Label(key, _shown_values(found, names, meaning), key in regions) for key, found in members.items()]
    voxel_values = _with_stand_ins(members, stands_for, ignored)
    classes, class_of = _classes(values, members, voxel_values, meaning)
    return LabelSet(tuple(labels), _sheets(voxel_values, classes), classes, class_of)


_remembered = functools.lru_cache(64)(_label_set)


def _shown_values(values: list[int], names: Mapping[int, str], meaning: Meaning) -> tuple[int, ...]:
    """Those that the files hold, and not those that reading made up."""
    if meaning.has_only_names:
        return ()
    shown = [value for value in values if not (value >= SPARE_VALUES and value in names)]
    if meaning.white_is_one and 1 in shown:
        shown.append(WHITE)
    return tuple(shown)


def _each_alone(values: Iterable[int], names: Mapping[int, str], meaning: Meaning) -> dict[Key, list[int]]:
    if meaning.has_only_names:
        ordered = sorted(values, key=lambda value: sort_key(names.get(value, value), []))
    else:
        ordered = sorted(values)
    return {names.get(value, value): [value] for value in ordered}


def _values_of(entry: Entry, value_of: Mapping[str, int], meaning: Meaning) -> list[int]:
    members = entry.members
    if "+" in str(entry.key) and name_key(str(entry.key)) in value_of:  # a margin such as Cord+5mm, not a region
        members = (entry.key,)
    if meaning.has_only_names and not all(isinstance(member, str) for member in members):
        if not isinstance(entry.key, str) or len(members) > 1:
            raise UsageError("`--labels`: only names identify the labels of these masks, not values")
        members = (entry.key,)  # a label file's entry picks the structure of its name
    found = []
    for member in members:
        if isinstance(member, int):
            found.append(1 if meaning.white_is_one and member == WHITE else member)
        elif name_key(member) in value_of:
            found.append(value_of[name_key(member)])
        elif not (member.startswith("#") if meaning.is_colour else value_of):
            raise UsageError(
                f"`--labels`: {member!r} is not a value or a label file, and the masks have no names of their own; "
                f"give it a value, as in {member}=1"
            )
    return list(dict.fromkeys(found))


def _with_stand_ins(
    members: Mapping[Key, list[int]], stands_for: Mapping[int, tuple[int, ...]], ignored: frozenset[int]
) -> dict[Key, set[int]]:
    """Each label's values as the voxels hold them."""
    stand_ins: dict[int, list[int]] = {}
    for stand_in, values in stands_for.items():
        for value in values:
            stand_ins.setdefault(value, []).append(stand_in)
    voxel_values = {}
    for key, own_values in members.items():
        voxel_values[key] = set(own_values) - ignored
        for value in stand_ins.keys() & voxel_values[key]:
            voxel_values[key].update(stand_ins[value])
    return voxel_values


def _foreground(inside: set[int], values: frozenset[int], stands_for: Mapping[int, tuple[int, ...]]) -> LabelSet:
    """One label and two classes, with no object per value: there may be millions of instance ids."""
    inside |= {value for value, others in stands_for.items() if not inside.isdisjoint(others)}
    keys = np.array(sorted(inside & values), np.int64)
    codes = Lookup(keys, np.ones(keys.size, np.int64))
    classes = VoxelClass(0, 0, ()), VoxelClass(FOREGROUND, None, (FOREGROUND,))
    sheet = Sheet(np.array([0, -1]), codes, np.array([0, 1]))
    return LabelSet((Label(FOREGROUND, (), True),), [sheet], classes, codes)


def _classes(
    values: frozenset[int], members: Mapping[Key, list[int]], voxel_values: Mapping[Key, set[int]], meaning: Meaning
) -> tuple[tuple[VoxelClass, ...], Lookup]:
    """Each value is a class. A label names its one value, and merges several unless labels overlap."""
    holders: dict[int, list[Key]] = {}
    for key, held in voxel_values.items():
        for value in held:
            holders.setdefault(value, []).append(key)
    all_members = [value for found in members.values() for value in found]
    can_merge = len(set(all_members)) == len(all_members)
    identities: dict[int, tuple[Key, int]] = {value: (name, value) for value, name in meaning.names}
    for key, found in members.items():
        if can_merge or len(found) == 1:
            identities.update(dict.fromkeys(found, (key, min(found, default=0))))

    overlaps, class_of = dict(meaning.overlaps), {}
    for value in values:
        labels = tuple(holders.get(value, ()))
        if value in overlaps:
            parts = sorted(str(identities.get(part, (part,))[0]) for part in overlaps[value])
            class_of[value] = VoxelClass("+".join(parts), None, labels, is_overlap=True)
            continue
        own = 1 if meaning.white_is_one and value == WHITE else value
        key, first = identities.get(own, (own, own))
        is_made_up = isinstance(key, str) and (meaning.has_only_names or own >= SPARE_VALUES)
        class_of[value] = VoxelClass(key, None if is_made_up else first, labels)
    classes = tuple(sorted(set(class_of.values()), key=lambda one: sort_key(one.key, [one.value])))
    place_of = {one: place for place, one in enumerate(classes)}
    return classes, Lookup.of({value: place_of[one] for value, one in class_of.items()})


def _sheets(voxel_values: Mapping[Key, set[int]], classes: Sequence[VoxelClass]) -> list[Sheet]:
    """Put each label on the first sheet where its values are still free."""
    keys = list(voxel_values)
    drafts: list[tuple[list[int], dict[int, int]]] = [([], {})]
    for column, values in enumerate(voxel_values.values()):
        free = next((draft for draft in drafts if draft[1].keys().isdisjoint(values)), None)
        if free is None:
            free = [], {}
            drafts.append(free)
        columns, codes = free
        columns.append(column)
        codes.update(dict.fromkeys(values, len(columns)))

    sheets = []
    for columns, codes in drafts:
        code_of = {keys[column]: code for code, column in enumerate(columns, 1)}
        class_codes = [sum(code_of.get(key, 0) for key in one.labels) for one in classes]  # at most one is here
        sheets.append(Sheet(np.array([*columns, -1]), Lookup.of(codes), np.array(class_codes, np.int64)))
    return sheets
