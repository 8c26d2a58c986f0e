"""What a file may leave open. Nothing is imported until someone has answered."""

from collections.abc import Mapping, Sequence

from caseline.core.base import words
from caseline.core.base.questions import Question
from caseline.core.settings.sources import AnswerForm, Column
from caseline.ingest.rows import choices, roles


def about_roles(columns: Mapping[str, Column], doubts: Sequence[str]) -> Question:
    causes = words.listing(dict.fromkeys(doubts), most=5, separator="; ")
    text = f"The roles are a guess, as {causes}. The guess: {roles.describe(columns)}, and other columns are metadata."
    remedy = "The model sees each --input, its reply is compared with the --output, and --metadata is only kept."
    return Question("roles", text, {"yes": "These roles are right"}, "yes", remedy)


def about_retrieval(passages: Sequence[str]) -> Question:
    listed = words.quoted(passages)
    options = {"no": f"No, so put {listed} into its prompt", "yes": "Yes, so give it only the question"}
    text = f"{listed} holds passages. Does the system under test retrieve for itself?"
    remedy = "If it does, leave out the passages' --input, so that only the judge sees them."
    return Question("retrieves", text, options, "no", remedy, tuple(passages))


def about_several_options() -> Question:
    options = {"all": "All of them, as in “select all that apply”", "any": "Any one of them"}
    text = "An answer lists several options. Must a reply name all of them, or does any one do?"
    return Question("answers", text, options, "all", "Say which with `--answers all` or `--answers any`.")


def about_answer_form(forms: Sequence[AnswerForm]) -> Question:
    options = {str(form): choices.MEANINGS[form].capitalize() for form in forms}
    flags = " or ".join(f"`--answer-form {form}`" for form in forms)
    text = f"An answer may be {choices.meanings(forms)}. Which is it?"
    return Question("answer_form", text, options, None, f"Say which with {flags}.")


def about_differences(differences: Sequence[str]) -> Question:
    text = " ".join(["The eval would differ from the one that the file describes.", *differences])
    return Question("roles", text, {"yes": "Import it so"}, "yes", "Change the file or the roles if that matters.")


def about_decimal_mark() -> Question:
    options = {"no": "No, 1.500 is one and a half", "yes": "Yes, 1.500 is fifteen hundred"}
    text = "Each answer with a point has three digits after it. Does the point mark thousands?"
    remedy = "If it does, write `decimal_comma: true` in the dataset's file."
    return Question("decimal_comma", text, options, "no", remedy)
