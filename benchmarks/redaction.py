"""What redaction finds in synthetic texts, what it alters in harmless ones, and its speed.

Usage: redaction.py development|held-out [--count N] [--model NAME] [--misses]
       redaction.py BANKING77_TEST_CSV
It needs Faker and the `local` extra. Change the rules only by what `development` shows.
"""

import argparse
import csv
import re
import time
from collections import Counter

import torch
from faker import Faker

from eval_assets.core.settings import FeedbackConfig
from eval_assets.feedback.name_redaction import redact_names
from eval_assets.feedback.redaction import redact
from eval_assets.providers.model_files import find_model

LOCALES = {
    "development": "en_US en_GB de_DE fr_FR es_ES en_CA en_AU en_IN it_IT nl_NL pt_BR pl_PL sv_SE de_AT es_MX",
    "held-out": "en_NZ en_IE fr_CA fr_CH de_CH nl_BE pt_PT da_DK no_NO fi_FI cs_CZ ro_RO",
}
TEMPLATES = {
    "development": [
        "Hi, this is {name}. My parcel never came to {address}.",
        "Please pay {name} at {iban} before Friday",
        "I live at {address} and my SSN is {ssn}.",
        "Someone logged in from {ip}, and it was not {name}.",
        "{name} asked me to send the refund to {iban}.",
        "Is there a branch near {address}?",
        "The form rejects {ssn}. I am on {ip}\nThanks,\n{name}",
        "{name}\n{address}\n\nWhen will it arrive?",
        "Could you add {name} as a second driver?",
        "The courier left it outside {address}, which is the wrong house.",
        "My landlord, {name}, wants the deposit on {iban} today.",
        "New billing details: {address}. Account {iban}.",
        "Why was {ip} blocked? {name} cannot work like this.",
        "I spoke to {name} yesterday about the number {ssn} on my tax form.",
        "We are opening an office at {address} next month, can you cover it?",
        "Tax id {ssn}, last seen at {ip}, wrote from {address} - regards, {name}",
    ],
    "held-out": [
        "Can {name} collect the keys for me?",
        "I typed {address} and the map shows nothing.",
        "The invoice should say {name}, {address}.",
        "Our old flat was {address} until the spring. Refund {iban} please.",
        "{name} here again. Is {iban} the account you have on file?",
        "Your log lists {ip} next to {ssn}, which worries {name}.",
        "How long does a taxi take to {address}?",
        "Patient: {name}\nSSN: {ssn}\nHome: {address}\nDevice: {ip}",
    ],
}


def samples(split, count):
    """Yield texts with the values in them. One in four is in small letters."""
    Faker.seed(0)
    fakers, american = [Faker(locale) for locale in LOCALES[split].split()], Faker("en_US")
    chance = american.random
    for _ in range(count):
        fake, template = chance.choice(fakers), chance.choice(TEMPLATES[split])
        iban, address = fake.iban(), fake.address()
        values = {
            "name": chance.choice([fake.name(), fake.name(), fake.first_name(), fake.last_name()]),
            "address": chance.choice([address, address.replace("\n", ", "), fake.street_address()]).strip(),
            "iban": chance.choice([iban, " ".join(re.findall(".{1,4}", iban))]),
            "ssn": american.ssn(),
            "ip": chance.choice([fake.ipv4(), fake.ipv6()]),
        }
        spelt = str.lower if chance.random() < 0.25 else str
        used = {kind: spelt(value) for kind, value in values.items() if f"{{{kind}}}" in template}
        yield spelt(template.format(**values)), used, spelt(template), spelt is str.lower


def words(text):
    return Counter(re.findall(r"\w+", re.sub(r"\[[A-Z]+\]|\{\w+\}", " ", text)))


def recall(options, model):
    rows = list(samples(options.data, options.count))
    results = redact_names(model, [redact(text) for text, *_ in rows])
    total, whole, most, lost = Counter(), Counter(), Counter(), Counter()
    for (text, values, template, is_lower), result in zip(rows, results, strict=True):
        left = words(result.input) - words(template)
        lost.update(words=words(template).total(), lost=(words(template) - words(result.input)).total())
        for kind, value in values.items():
            kept = (words(value) & left).total() / words(value).total()
            for row in (kind, f"{kind}, small letters")[: 1 + is_lower]:
                total[row] += 1
                whole[row] += kept == 0
                most[row] += kept < 0.5
            if options.misses and kept:
                print(f"{kind}: {text!r} -> {result.input!r}")
    for row, count in sorted(total.items()):
        print(f"{row}: {count} values, {whole[row] / count:.1%} wholly gone, {most[row] / count:.1%} mostly")
    print(f"{lost['lost']} of {lost['words']} other words lost")


def false_alarms(path, model):
    with open(path, encoding="utf-8") as file:
        texts = [row["text"] for row in csv.DictReader(file)]
    start = time.process_time()
    patterns = [redact(text) for text in texts]
    middle = time.process_time()
    names = [result.input for result in redact_names(model, texts)]
    rates = len(texts) / (middle - start), len(texts) / (time.process_time() - middle)
    # The second stage gives the same again for a text that the first left alone.
    both = [new if old == text else old for text, old, new in zip(texts, patterns, names, strict=True)]
    for stage, results in {"intake": patterns, "promotion": names, "both": both}.items():
        print(f"{stage}: {sum(a != b for a, b in zip(texts, results, strict=True))} of {len(texts)} altered")
    print("Texts a second of CPU: {:,.0f} at intake, {:,.0f} at promotion".format(*rates))


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("data")
    parser.add_argument("--count", type=int, default=800)
    parser.add_argument("--model")
    parser.add_argument("--misses", action="store_true")
    options = parser.parse_args()
    torch.set_num_threads(1)
    model = find_model(options.model or FeedbackConfig().names_model)
    if options.data in LOCALES:
        recall(options, model)
    else:
        false_alarms(options.data, model)
