from ranpilot.link.engine import cpu_name


def test_cpus_of_one_name_are_told_apart_by_their_instructions_and_not_by_their_clock(tmp_path):
    def name(flags, clock_mhz):
        info = tmp_path / "cpuinfo"
        info.write_text(f"model\t\t: 1\nmodel name\t: Cloud CPU\ncpu MHz\t\t: {clock_mhz}\nflags\t\t: {flags}\n\n")
        return cpu_name(info)

    assert name("avx2", 2400).startswith("Cloud CPU, ")
    assert name("avx2", 2400) == name("avx2", 3100) != name("avx2 avx512f", 2400)
