"""The table's owner tampers at random between honest work, and the audit is compared with a model.

SEEDS=100 runs more. A failure's output has the statements that led to it.
"""

import json
import os

import pytest

from books import Firm, in_order

SEEDS = int(os.environ.get("SEEDS", 5))


# Honest work


def issue(books):
    books.issue(books.random.randint(1, 3))


def pay(books):
    books.sql("UPDATE invoice SET is_paid = NOT is_paid WHERE tenant = %s", books.tenant)


def archive(books):
    first = books.random.choice([1, books.any_number()])
    numbers = books.write_off(range(first, min(first + 2, books.chain.last) + 1))
    if books.maybe(0.7):
        books.delete(numbers, lifted=False)


def void(books):
    last = books.chain.last
    books.write_off(range(last + 1, last + books.random.randint(2, 4)))


def take_digest(books):
    books.digests.append(books.firm.digest(books.tenant))


# Tampering. Each returns the numbers that it has touched.


def edit(books):
    number = books.any_number()
    column = books.random.choice(["issued_on", "customer", "total"])
    old = new = books.chain.documents[number].content
    while new == old:
        new = old._replace(**{column: getattr(books.new_content(), column)})
    books.rewrite(number, new)
    return {number}


def edit_lines(books):
    """Adds a line, which may be one that is there, or removes or replaces one."""
    number = books.any_number()
    old = new = books.chain.documents[number].content
    while new == old:
        kept = books.random.sample(old.lines, max(len(old.lines) - books.maybe(), 0))
        added = books.random.choice([[], [books.new_line()], kept[:1]])
        new = old._replace(lines=in_order(kept + added))
    books.rewrite(number, new)
    return {number}


def swap(books):
    """Two documents exchange their numbers, and perhaps their seals."""
    documents = books.chain.documents
    one, other = books.random.sample(sorted(documents), 2)
    if books.maybe():
        documents[one].seal, documents[other].seal = documents[other].seal, documents[one].seal
    documents[one], documents[other] = documents[other], documents[one]
    with books.firm.transaction(lifted=True):
        for number, text in ((one, "aside"), (other, other), (one, one)):
            books.sql("UPDATE invoice SET number = %s, seal = %s WHERE id = %s",
                      str(text), documents[number].seal, documents[number].id)
    books.note_arrival()
    return {one, other}


def delete(books):
    number = books.any_number()
    books.delete({number}, lifted=True)
    return {number}


def cut_tail(books):
    numbers = set(sorted(books.chain.documents)[-books.random.randint(1, 2):])
    books.delete(numbers, lifted=True)
    return numbers


# Covering up


def reseal(books, first, last):
    chain = books.chain
    with books.firm.transaction(lifted=True):
        for number in sorted(set(chain.documents) & set(range(first, last + 1))):
            document = chain.documents[number]
            document.seal = chain.sealing.seal(chain.seal_below(number), number, document.content)
            books.sealed_as[document.seal] = (number, document.content)
            books.sql("UPDATE invoice SET seal = %s WHERE id = %s", document.seal, document.id)
            if number in chain.kept_seals and books.maybe():
                chain.kept_seals[number] = document.seal
                books.sql("UPDATE serialgrain.write_offs"
                          " SET seals[array_position(sealed_numbers, %s)] = %s"
                          " WHERE counter = %s AND %s = ANY (sealed_numbers)",
                          number, document.seal, books.counter, number)


def rewrite_counter(books):
    chain = books.chain
    chain.last = max([0, *chain.documents, *chain.written_off])
    if books.maybe():
        chain.last_seal = chain.head_seal()
        books.sql("UPDATE serialgrain.gapless_counters SET last = %s, last_seal = %s"
                  " WHERE name = %s", chain.last, chain.last_seal, books.counter)
    else:
        chain.last_seal = None
        books.sql("SELECT serialgrain.start_at('invoice', %s, %s)",
                  json.dumps({"tenant": books.tenant, "issued_on": "2026-03-01"}), chain.last + 1)


def leave_as_it_is(books, touched):
    pass


def reseal_some(books, touched):
    reseal(books, min(touched), books.random.randint(min(touched), books.chain.last))


def reseal_all(books, touched):
    reseal(books, min(touched), books.chain.last)


def reseal_all_and_counter(books, touched):
    reseal_all(books, touched)
    rewrite_counter(books)


def replace_function(books, touched):
    books.firm.define_function(is_lenient=True)


def hide_behind_write_off(books, touched):
    """Writes off what was touched, the next document, or the end, whose seal a digest has."""
    last = books.chain.last
    numbers = books.random.choice([touched, {max(touched) + 1}, {last}, {last - 1, last}])
    numbers = books.write_off(numbers & set(range(1, last + 1)))
    if books.maybe():
        books.delete(numbers, lifted=False)


HONEST_WORK = [issue, issue, pay, archive, void, take_digest]
TAMPERINGS = [edit, edit_lines, swap, delete, cut_tail]
COVER_UPS = [leave_as_it_is, reseal_some, reseal_all, reseal_all_and_counter]


def step(books, action, *arguments):
    print(f"\n-- {action.__name__}")
    result = action(books, *arguments)
    books.check(books.random.choice([None, *books.digests[-2:] * 2]))
    return result


def work_honestly(books, steps):
    for action in [*books.random.choices(HONEST_WORK, k=steps), None]:
        while len(books.chain.documents) < 4:
            issue(books)
        if action:
            step(books, action)


def tamper(books, tampering, cover_up):
    """A write-off keeps other seals if it comes before the cover-up than if it comes after."""
    books.is_honest = False
    print(f"\n-- {tampering.__name__}")
    touched = tampering(books)
    covers = [cover_up, *[hide_behind_write_off] * books.maybe()]
    for cover in books.random.sample(covers, len(covers)):
        step(books, cover, touched)
    books.check(books.digests[0])


@pytest.mark.parametrize("by_function", [False, True], ids=["default", "function"])
@pytest.mark.parametrize("seed", range(SEEDS))
def test_the_audit_never_vouches_for_a_changed_document(db, seed, by_function):
    firm = Firm(db, f"{seed} {by_function}", by_function)
    cover_ups = COVER_UPS + [replace_function] * by_function

    # Books that are broken already would hide the next fault, so each tampering has its own tenant.
    # Five seeds in a row pair it with every cover-up.
    for turn, tampering in enumerate(TAMPERINGS, seed):
        books = firm.open_books()
        work_honestly(books, firm.random.randint(0, 3))
        take_digest(books)
        work_honestly(books, firm.random.randint(0, 1))
        tamper(books, tampering, cover_ups[turn % len(cover_ups)])
        work_honestly(books, firm.random.randint(0, 2))
        if books.maybe(0.3):
            tamper(books, firm.random.choice(TAMPERINGS), firm.random.choice(cover_ups))
        if firm.sealing.is_lenient:
            firm.define_function(is_lenient=False)

    # An audit of all tenants finds the same, and holds nothing against an honest one.
    work_honestly(firm.open_books(), 4)
    for digest in (None, firm.digest()):
        verdicts = firm.audit(None, digest)
        assert len(verdicts) == len(firm.books)
        for books in firm.books:
            books.check_verdict(verdicts[books.tenant], digest)
