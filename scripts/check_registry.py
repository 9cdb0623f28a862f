"""Compares what the driver declares beyond ash with Khronos's registry, from `vulkan-object`.

The structures are `repr(C)`, so the same members of the same types in the same order give the
same layout.
"""

import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from vulkan_object import get_vulkan_object
from vulkan_object.vulkan_object import EnumField, Flag, Member, VulkanObject

MODULE = Path(__file__).parent.parent / "src/device/src/registry.rs"
SCALARS = {"uint8_t": "u8", "uint32_t": "u32", "uint64_t": "u64", "float": "f32"}
# Every structure has these first, which the module's macro adds.
HEADER_MEMBERS = 2

# What was compared, what the module says, and what the registry says.
Comparison = tuple[str, object, object]


def invocations(macro: str, source: str) -> str:
    """The text inside each use of a macro."""
    return "\n".join(
        re.findall(rf"^    {macro}! {{\n(.*?)^    }}", source, re.DOTALL | re.MULTILINE)
    )


def number(text: str) -> int:
    base, _, shift = text.partition("<<")
    return int(base) << int(shift or 0)


def plain_type(name: str) -> str:
    """One spelling for a type, before and after its promotion and as bits or a mask."""
    return re.sub(r"^Vk|(KHR|EXT)$", "", name).replace("FlagBits", "Flags")


def rust_member(name: str, type_name: str) -> tuple[str, str]:
    return name.replace("_", ""), "pointer" if type_name.startswith("*") else plain_type(type_name)


def registry_member(member: Member) -> tuple[str, str]:
    type_name = "pointer" if member.pointer else plain_type(SCALARS.get(member.type, member.type))
    for length in member.fixedSizeArray:
        type_name = f"[{type_name}; {length.removeprefix('VK_')}]"
    return member.name.lower(), type_name


def values_of(registry: VulkanObject) -> dict[str, tuple[str, int]]:
    """The type and value of every enumerant and flag."""
    groups: list[tuple[str, Sequence[EnumField | Flag]]] = []
    # The type checker takes the registry's `Enum` for that of the standard library.
    groups += [(each.name, each.fields) for each in registry.enums.values()]  # type: ignore[attr-defined]
    groups += [(mask.name, mask.flags) for mask in registry.bitmasks.values()]
    return {
        name: (plain_type(group), value.value)
        for group, values in groups
        for value in values
        for name in [value.name, *value.aliases]
    }


def comparisons(source: str, registry: VulkanObject) -> Iterator[Comparison]:
    values = values_of(registry)
    structures = {
        name: each for each in registry.structs.values() for name in [each.name, *each.aliases]
    }
    for name, structure_type, body in re.findall(
        r"(\w+) = ([\d_]+) {(.*?)}", invocations("structures", source), re.DOTALL
    ):
        structure = structures[f"Vk{name}"]
        yield f"the type of {name}", number(structure_type), values[str(structure.sType)][1]
        members = [rust_member(*member) for member in re.findall(r"(\w+): (.*?),", body)]
        expected = [registry_member(member) for member in structure.members[HEADER_MEMBERS:]]
        yield f"the members of {name}", members, expected
    for name, target in re.findall(r"pub type (\w+)<'a> =\s+(\w+)", source):
        yield f"the alias {name}", structures[f"Vk{target}"].name, structures[f"Vk{name}"].name
    for name, type_name, value in re.findall(
        r"(\w+): (\w+) = (.*?);", invocations("constants", source)
    ):
        yield name, (plain_type(type_name), number(value)), values[f"VK_{name}"]
    for name, revision in re.findall(r'c"(\w+)" revision (\d+)', source):
        yield f"the revision of {name}", int(revision), registry.extensions[name].specVersionValue


def main() -> None:
    found = list(comparisons(MODULE.read_text(), get_vulkan_object()))
    for kind in ["the members of", "the revision of"]:
        if not any(subject.startswith(kind) for subject, _, _ in found):
            sys.exit(f"cannot find {kind} anything in {MODULE}")
    faults = [
        f"{subject}: {ours}, but the registry has {theirs}"
        for subject, ours, theirs in found
        if ours != theirs
    ]
    if faults:
        sys.exit("\n".join(faults))
    print(f"{len(found)} declarations agree with the registry")


if __name__ == "__main__":
    main()
