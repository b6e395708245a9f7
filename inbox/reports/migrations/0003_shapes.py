from collections import defaultdict

import django.db.models.deletion
import msgspec
from django.db import migrations, models

DECIDED = ("approved", "granted", "overridden", "rejected", "changes_requested")
AUTOMATIC = 8
FILTERED_BY = ["created_at", "decided_at", "owner", "asker", "panel", "amount_key"]


def sort_entries(apps, editor):
    """Shapes and panels are numbered here. It does no harm that the job gives others like them a digest."""
    Entry, Round, Party, Shape, Seat = (
        apps.get_model("reports", name).objects.using(editor.connection.alias)
        for name in ("Entry", "Round", "Party", "Shape", "Seat")
    )
    columns = "id", "amount_key", "decided_at", "workflow_id", "outcome", "currency", "exceptions", "has_steps"
    shapes, panels, after = {}, {}, ""
    while entries := list(Entry.filter(id__gt=after).order_by("id").values_list(*columns)[:5000]):
        within, after = {"entry__gt": after, "entry__lte": entries[-1][0]}, entries[-1][0]
        stages, waits, voters, changes = defaultdict(list), defaultdict(list), defaultdict(set), []
        for key, name, outcome, opened_at, closed_at, asked in (
            Round.filter(**within)
            .order_by("name", "outcome")
            .values_list("entry", "name", "outcome", "opened_at", "closed_at", "asked")
        ):
            is_timed = outcome in DECIDED and closed_at is not None
            waits[key] += [str(closed_at - opened_at)] if is_timed else []
            shared = {ref for _since, refs in asked for ref in refs if not ref.startswith("user:")}
            refs = [{"ref": ref} for ref in sorted(shared)]
            stages[key].append({"step": name, "asked": refs, "outcome": outcome, "is_timed": is_timed})
        rounds = Round.filter(**within).values("id")
        for key, ref in Party.filter(round__in=rounds).values_list("entry", "ref"):
            voters[key].update([int(ref[5:])] if ref.startswith("user:") else [])
        for key, amount_key, decided_at, *common in entries:
            is_timed = common[1] in DECIDED and not common[3] & AUTOMATIC and decided_at is not None
            shape = shapes.setdefault((*common, is_timed, msgspec.json.encode(stages[key]).decode()), len(shapes) + 1)
            panel = panels.setdefault(frozenset(voters[key]), len(panels) + 1) if voters[key] else None
            digits = amount_key[1:].lstrip("0")
            short = f"1{len(digits):02}{digits.rstrip('0')}" if amount_key.startswith("1") else amount_key
            changes.append((shape, panel, ",".join(waits[key]) or None, short, key))
        with editor.connection.cursor() as cursor:
            cursor.executemany(
                "UPDATE reports_entry SET shape_id = %s, panel = %s, waits = %s, amount_key = %s WHERE id = %s", changes
            )
    Shape.bulk_create((Shape.model(key, *shape) for shape, key in shapes.items()), 500)
    Seat.bulk_create((Seat.model(person=one, panel=key) for people, key in panels.items() for one in people), 500)
    if editor.connection.vendor == "postgresql":  # which alters no table that has checks pending
        editor.execute("SET CONSTRAINTS ALL IMMEDIATE")


class Migration(migrations.Migration):
    dependencies = [("reports", "0002_existing_requests")]

    operations = [
        migrations.CreateModel(
            "Shape",
            [
                (
                    "id",
                    models.BigIntegerField(help_text="A digest of the rest.", primary_key=True, serialize=False),
                ),
                ("workflow_id", models.CharField(max_length=128)),
                ("outcome", models.CharField(max_length=20)),
                ("currency", models.CharField(max_length=5)),
                ("exceptions", models.IntegerField()),
                ("has_steps", models.BooleanField()),
                ("is_timed", models.BooleanField(help_text="People decided it, so the time that it took counts.")),
                ("stages", models.TextField(help_text="A `shapes.Stage` for each round, as JSON.")),
            ],
        ),
        migrations.CreateModel(
            "Seat",
            [
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "person", "panel", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("person", models.BigIntegerField()),
                ("panel", models.BigIntegerField()),
            ],
        ),
        migrations.RemoveIndex("entry", "entry_totals"),
        migrations.RemoveIndex("entry", "entry_exceptions"),
        migrations.AddField(
            "entry",
            "shape",
            models.ForeignKey(
                "reports.shape",
                django.db.models.deletion.DO_NOTHING,
                related_name="entries",
                db_constraint=False,
                db_index=False,
                default=0,
            ),
            preserve_default=False,
        ),
        migrations.AddField("entry", "panel", models.BigIntegerField(help_text="See `Seat`.", null=True)),
        migrations.AddField(
            "entry",
            "waits",
            models.TextField(help_text="The milliseconds that each timed round took, with commas.", null=True),
        ),
        migrations.AlterField("entry", "amount_key", models.CharField(help_text="See `amount_key`.", max_length=49)),
        migrations.RunPython(sort_entries),
        migrations.DeleteModel("Party"),
        migrations.RemoveField("entry", "has_steps"),
        migrations.AddIndex(
            "entry", models.Index(fields=["shape", *FILTERED_BY, "whole", "millionths", "waits"], name="entry_figures")
        ),
        migrations.AddIndex("entry", models.Index(fields=["id", "shape", *FILTERED_BY], name="entry_pages")),
    ]
