"""Outputs as models write them, with the verdict that a careful person gives each."""

TOPICS = ["billing", "delivery", "account", "card_not_working", "virtual_card_not_working"]
_LONG = "I read the question. There is much to weigh. First one thing. Then another. Then a third. "

# The expected answer, the labels, outputs that pass, and outputs that fail.
ANSWERS = [
    (
        "Paris",
        [],
        [
            *("Paris", " paris\n", "PARIS.", "**Paris**", '"Paris"', "`Paris`", "Paris!", "Paris, France", "_Paris_"),
            *("The capital of France is Paris.", "It's Paris.", "I think it is Paris.", "Paris is the capital."),
            *("Paris. It lies on the Seine.", "The capital is Paris, not Lyon.", "It is not Lyon but Paris."),
            *("ANSWER: Paris", "Lyon or Paris? Hm.\n**Final answer:** Paris", "So the answer is Paris.", "#### Paris"),
            *("\\boxed{\\text{Paris}}", "<answer>Paris</answer>", "### Answer\nParis", "<think>Lyon?</think>\nParis"),
            *(_LONG + "So it must be Paris.", "Great question! It is Paris. " + _LONG, "Answer:\n\nParis"),
            *("ANSWER: Lyon\nWait, no.\nANSWER: Paris", "Paris, because Lyon or Nice are smaller.", "```\nParis\n```"),
            *("Many think it is Lyon, but it is Paris.", "Thinking: Lyon or Paris?\n\nParis", '{"answer": "Paris"}'),
        ],
        [
            *("", "Lyon", "Parisian", "Not Paris", "It isn't Paris.", "Paris is not the capital.", "Paris or Lyon"),
            *("Either Lyon or Paris.", "Maybe Paris.", "Paris?", "Paris/Lyon", "Paris, Lyon, Nice", "Paris and Lyon"),
            *("Paris\nLyon\nNice", "I don't think the answer is Paris.", "Paris is big.\nANSWER: Lyon", "I don't know"),
            *("Lyon is larger than Paris.", _LONG + "Paris is one. " + _LONG, "<think>It is Paris", "Paris. Or Lyon."),
            *("Many think it is Paris, but it is Lyon.", "Paris. Wait, it is Lyon.", "It could be Paris."),
            *("Paris is big. Lyon is old. So it is Lyon.", "ANSWER: Paris or Lyon", "<think>Paris</think>Lyon"),
        ],
    ),
    ("Gato ", [], ["Gato", "gato.", "The word is «gato»."], ["Gatos", "Perro"]),
    ("the Pacific Ocean", [], ["Pacific Ocean", "It is the pacific ocean."], ["Atlantic Ocean", "the"]),
    ("straße", [], ["STRASSE", "Straße."], ["Strass"]),
    ("café", [], ["cafe\u0301", "CAFÉ"], ["cafés"]),
    ("да", [], ["Да."], ["когда"]),
    ("北京", [], ["答案是北京。", "北京"], ["上海"]),
    ("C", [], ["C", "(C)", "It is C.", "ANSWER: c"], ["D", "C or D"]),
    ("(B)", [], ["B", "(B) 12/25/1937", "So the answer is (B).", "I'd go with (B)."], ["(A)", "(A) or (B)", "A bee"]),
    ("(A)", [], ["A", "A) one", "Option A is right."], ["A cork floats.", "ANSWER: D", "(B), not (A)"]),
    ("C++", [], ["c++", "It is written in C++."], ["C", "C#"]),
    ("] ] >", [], ["] ] >", "]]>", "So the answer is ] ] >."], ["] ]", "] ] > }", "> ] ]"]),
    ("ant bee cat dog", [], ["ant bee cat dog", "Ant, bee, cat, dog."], ["ant bee cat dog eel", "bee ant cat dog"]),
    ("10 days", [], ["10 days", "You have ten days.", "10", "10.0 days"], ["10 weeks", "110 days", "10 or 14 days"]),
    ("12 inches of snow", [], ["12", "About 12 inches fell.", "12 inches of snow"], ["12 inches of rain", "12 feet"]),
    ("1 raccoons", [], ["There is 1 raccoon left.", "One raccoon."], ["2 raccoons", "1 beaver", "Not 1 raccoon"]),
    ("5 dollars", [], ["$5", "She has $5.00 left."], ["$50", "$5.50", "€5", "5 cents"]),
    ("10 Downing Street", [], ["It is 10 Downing Street."], ["10 Downing Road"]),
    (
        "Bern",
        [],
        ["Die Hauptstadt ist Bern, nicht Genf.", "C'est Bern, pas Genève.", "Es Bern.", "A capital é Bern."],
        [
            *("Es ist nicht Bern.", "Bern oder Genf", "Vielleicht Bern.", "Ce n'est pas Bern.", "Genève ou Bern"),
            *("Peut-être Bern.", "No es Bern.", "Bern o Ginebra", "Ginebra o Bern", "Não é Bern.", "Forse Bern."),
            *("Het is niet Bern.", "Это не Bern.", "Bern или Genf"),
        ],
    ),
    ("上海", [], ["是上海，不是北京。"], ["不是上海。", "上海或北京", "可能是上海"]),
    ("007", [], ["007", "Agent 007."], ["7"]),
    ("28.0", [], ["28", "28 pears are left.", "ANSWER: 28.00", "twenty-eight"], ["280", "28.5", "-28", "27 or 28"]),
    ("Think.\nSo the answer is yes.", [], ["Yes"], ["No"]),
    (
        "true",
        [],
        ["Yes", "True", "yes.", "Yes, it runs, and there is no charge.", "That is true.", "It is not false."],
        ["No", "False", "Yes and no.", "Not true", "Yes, maybe.", "true or false", "No, that is not true.", "No idea"],
    ),
    (
        "No",
        [],
        ["false", "No, it does not.", "That is not true.", "No it doesn't", "So the answer is no."],
        ["Yes", "No idea", "I have no way to tell.", "Yes, there is no ferry.", "Not sure"],
    ),
    ("maybe", ["yes", "no", "maybe"], ["Maybe.", "ANSWER: maybe"], ["Yes", "yes or maybe"]),
    (
        "billing",
        TOPICS,
        [
            *(
                "Billing",
                "This is a billing issue.",
                "Category: billing",
                "billing, not delivery",
                "It is about billing.",
            ),
            *("Billing. The customer's account was charged twice.", "It is billing, because the account was charged."),
            *("The account is fine. The delivery came. So it is billing.", "This isn't delivery. It's billing."),
        ],
        [
            *("delivery", "billing or delivery", "billing, delivery", "billing delivery account", "Not billing"),
            *("billing\ndelivery\naccount", "It is billing. It is delivery.", "ANSWER: billing, account"),
            *("Both billing and account.", "This is delivery, not billing.", "Billing. Delivery. Account."),
        ],
    ),
    ("card_not_working", TOPICS, ["Card not working", "It is `card_not_working`."], ["virtual_card_not_working"]),
    ("toxic", ["toxic", "non-toxic"], ["Toxic"], ["non-toxic", "Non toxic", "not toxic"]),
    ("1", ["0", "1"], ["1", "Label: 1"], ["0", "0 or 1"]),
]

# The expected answer, outputs that pass, and outputs that fail.
AMOUNTS = [
    (
        "Janet has 9 eggs, at $2 each.\n#### 18",
        [
            *("18", "$18.00", "So 2 * 9 = 18.", "A: 18", "18, not 19", "She makes $18 from 9 eggs.", "eighteen"),
            *("In 3 days she makes 18 dollars.", "The answer is 18 dollars for 9 eggs.", "$\\boxed{18}$", "#### 18"),
            *("18\n\nShe sells 9 eggs at $2.", "She makes **$18** a day, selling 9.", "It is 18 (9 times 2)."),
            *("ANSWER: 9 * 2 = 18", "18, because she sells 9", "\\boxed{18 \\text{ dollars}}", "36/2", "18 cm^2"),
        ],
        [
            *("", "19", "180", "-18", "1.8", "not 18", "18 or 19", "17 or 18", "Maybe 18", "17, 18", "17-18", "1/18"),
            *("She has 18 eggs.\nANSWER: 9", "between 17 and 18", "18\nWait, it is 19.", "\\boxed{3\\sqrt{18}}"),
            *("\\boxed{17} or \\boxed{18}", "18 million", "18 is wrong.", "It is 17. Or 18.", "ANSWER: unknown, 18?"),
        ],
    ),
    ("45000", ["45,000", "45.000 Euro", "45 000", "45.000,00", "45 thousand", "4.5e4"], ["45.000", "45", "45,0"]),
    ("12", ["12,00 Euro", "12.0"], ["12,50 Euro", "1,2"]),
    ("0.75", ["3/4", "\\frac{3}{4}", "75%", ".75", "0,75"], ["4", "75"]),
    ("50%", ["50", "0.5", "50 percent"], ["0.5%", "5"]),
    ("1.5", ["1 1/2", "1\\frac{1}{2}", "3/2"], ["1/2", "15"]),
    ("28.000000000000004", ["28"], ["28.001"]),
    (
        "The sum is $\\boxed{\\frac{5}{3}}$.",
        ["\\boxed{\\dfrac{5}{3}}", "5/3", "\\boxed{\\frac53}", "It is $\\frac{10}{6}$.", "\\boxed{1\\frac{2}{3}}"],
        ["\\boxed{\\frac{7}{3}}", "3", "1.67", "\\boxed{\\frac{3}{5}}"],
    ),
    (
        "It is $\\boxed{2\\sqrt{7}}$.",
        [
            "\\boxed{2 \\sqrt 7}",
            "2√7",
            "The result is $2\\sqrt{7}$.",
            "2*sqrt(7)",
            "ANSWER: 2\\sqrt7",
            "\\boxed{\\sqrt{28}}",
        ],
        ["3\\sqrt{7}", "7", "\\boxed{2\\sqrt{5}}", "5.29", "It is not $2\\sqrt{7}$.", "$\\sqrt7$ or $2\\sqrt{7}$"],
    ),
    ("$\\boxed{9500}$", ["\\boxed{9{,}500}", "\\boxed{9,\\!500}", "\\boxed{\\$9500}", "x = 9500"], ["\\boxed{500}"]),
    ("\\boxed{90^\\circ}", ["90", "\\boxed{90^{\\circ}}", "90 degrees"], ["45"]),
    ("\\boxed{x^2+2x+1}", ["\\boxed{1 + 2x + x^{2}}", "\\boxed{(x+1)^2}", "\\boxed{y = x^2+2x+1}"], ["\\boxed{x^2+1}"]),
    (
        "\\boxed{(3, \\frac{\\pi}{2})}",
        ["\\boxed{\\left( 3, \\pi/2 \\right)}"],
        ["\\boxed{(\\pi/2, 3)}", "\\boxed{[3, \\pi/2]}"],
    ),
    (
        "\\boxed{1, -2}",
        ["\\boxed{-2, 1}", "\\boxed{1} and \\boxed{-2}", "\\boxed{x = 1, x = -2}"],
        ["\\boxed{1}", "\\boxed{1, 2}"],
    ),
    ("\\boxed{\\text{east}}", ["\\boxed{East}", "ANSWER: east"], ["\\boxed{seat}"]),
    (
        "\\boxed{\\begin{pmatrix} 1 \\\\ 0.5 \\end{pmatrix}}",
        ["\\boxed{\\begin{bmatrix}1\\\\1/2\\end{bmatrix}}"],
        ["\\boxed{1}"],
    ),
    ("\\boxed{(-\\infty, 2] \\cup (3, 4)}", ["\\boxed{(3,4) ∪ (-∞,2]}"], ["\\boxed{(-\\infty, 2) \\cup (3, 4)}"]),
]
