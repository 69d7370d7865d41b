"""The tasks that run Sionna RT on Dask."""

from prefect import task

from ranpilot.city.file import City
from ranpilot.city.records import Site
from ranpilot.city.tracing.job import StreetSurvey, TraceJob
from ranpilot.runtime.chunks import Sealed
from ranpilot.runtime.compute import Compute
from ranpilot.runtime.flow_run import UNSTORED, progress, unless_bad_input
from ranpilot.storage.cache import Cache


@task(name="survey scene", **UNSTORED)
def survey_scene(job: Sealed[TraceJob], on_gpu: bool) -> Sealed[StreetSurvey]:
    """Return the scene's sites, route and places."""
    return Sealed(job.value.survey(on_gpu))


@task(
    name="trace site",
    task_run_name="trace site {site.name}",
    retries=1,
    retry_condition_fn=unless_bad_input,
    **UNSTORED,
)
def trace_site(job: Sealed[TraceJob], survey: Sealed[StreetSurvey], site: Site, on_gpu: bool) -> str:
    """Return the paths from one site to every point."""
    return job.value.trace(survey.value, site, on_gpu)


@task(name="tracing", **UNSTORED)
def trace_sites(
    compute: Compute, job: Sealed[TraceJob], cache: Cache, tracer: str, on_gpu: bool
) -> tuple[Sealed[City], int]:
    """Return the city and the number of its sites that came from the cache.

    Each site is cached as soon as it is traced, so a trace that was stopped continues from there.
    """
    key = job.value.survey_key(tracer)
    if stored := cache.get(key):
        survey = Sealed(StreetSurvey.model_validate(stored))
    else:
        survey = compute.run(survey_scene, job=job, on_gpu=on_gpu)
        cache.put(key, survey.value.plain())
    sites = survey.value.sites
    keys = [job.value.site_key(tracer, survey.value, site) for site in sites]
    traces = [cache.get(key) or "" for key in keys]
    if wanted := [number for number, found in enumerate(traces) if not found]:
        calls = ({"job": job, "survey": survey, "site": sites[number], "on_gpu": on_gpu} for number in wanted)
        with progress("Tracing", len(wanted)) as advance:
            for index, found in compute.map(trace_site, calls, spread=True):
                traces[wanted[index]] = found
                cache.put(keys[wanted[index]], found)
                advance(1)
    return Sealed(job.value.city(survey.value, traces, tracer)), len(sites) - len(wanted)
