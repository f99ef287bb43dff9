"""The cocotb tests of the whole core, and the engine that runs users' samples through it.

To add a test, write a function in a module here, and name the module in `suite.py`:

    @checked
    async def one_tone(core: Checker) -> None:
        "The report shows this line."
        await core.load(core.plain(detection={"average": 4}))
        waves = scenes.tones(core.rng, core.frame_length, 2)
        rows = (await core.check(core.render(waves, noise=10))).rtl
        expect.equal("records", len(rows), 2)

`check` holds the records to the model and the reference. A block joins the blame by giving
`probes()`, and its model the matching `Trace`.
"""
