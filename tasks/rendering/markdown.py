"""A delta for a ticket or a pull request. Like the delta, it holds no values."""

from contextsafe.contracts.delta import Delta
from contextsafe.tasks.rendering import changes
from contextsafe.tasks.rendering.escaping import markdown_text as text
from contextsafe.tasks.rendering.language import ENGLISH, _, speaking
from contextsafe.tasks.rendering.pages import TRANSLATION_NOTICE
from contextsafe.tasks.rendering.statuses import MARKS


def delta_markdown(delta: Delta, before: str, after: str, lang: str) -> bytes:
    with speaking(lang):
        title = f"ContextSafe {text(before)} → {text(after)}"
        if changes.is_identical(delta):
            blocks = [f"**{title}:** {changes.headline(delta)}"]
        else:
            blocks = [f"## {title}", f"**{changes.headline(delta)}** {changes.counts_line(delta)}.", *_body(delta)]
        if lang != ENGLISH:
            blocks.append(f"> {_(TRANSLATION_NOTICE)}")
    return ("\n\n".join(blocks) + "\n").encode()


def _bullet(entry: changes.ToldChange) -> str:
    bullet = f"- {text(entry.sentence)}. {text(entry.remark)}".rstrip()
    return f"{bullet}\n  - {', '.join(entry.patients)}" if entry.patients else bullet


def _body(delta: Delta) -> list[str]:
    blocks = []
    for section in changes.sections(delta):
        symbol = MARKS[section.mark_of(*section.entries)][0]
        blocks += [f"### {symbol} {section.heading}", "\n".join(map(_bullet, section.entries))]
    inputs = [text(words) for words in changes.changed_inputs(delta) or [_("none")]]
    inputs += [f"**{text(said)}**" if loosens else text(said) for loosens, said in changes.changed_settings(delta)]
    hashes = f"{_('Payload hash')}: `{delta.before_payload_sha256}` → `{delta.after_payload_sha256}`"
    return [*blocks, f"### {_('Inputs that changed')}", "\n".join(f"- {line}" for line in inputs), hashes]
