"""Fails a work-queue Job one of whose pods has ended without a required step."""

from kubedefer.api.records import UnreadableRecord
from kubedefer.plan.jobs import is_ending
from kubedefer.plan.work_queue import is_work_queue, unmet_requirement
from kubedefer.reconcilers import writes
from kubedefer.reconcilers.job_pods import JobPods
from kubedefer.runtime import Json, Manager, Request, TerminalError, View


class WorkQueues:
    def __init__(self, manager: Manager, jobs: View[Json], pods: JobPods) -> None:
        self._client, self._jobs, self._pods = manager.client, jobs, pods
        pods.wake(manager.controller("job-work-queue", jobs, self.reconcile))

    async def reconcile(self, request: Request[Json]) -> None:
        job = self._jobs.get(request.key)
        if not job or not is_work_queue(job["spec"]) or is_ending(job):
            return
        try:
            why = unmet_requirement(self._pods.of(job))
        except UnreadableRecord as error:
            raise TerminalError(str(error)) from None
        if why:
            await writes.fail_job(self._client, job, "RequiredStepFailed", why)
