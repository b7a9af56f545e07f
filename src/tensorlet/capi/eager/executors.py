"""`TFE_Executor`. Deleting one closes nothing: its thread ends by itself once it is idle."""

from tensorlet.runtime.context import Context
from tensorlet.runtime.executor import Executor


def TFE_NewExecutor(is_async: bool, in_flight_limit: int) -> Executor:
    return Executor(asynchronous=is_async, in_flight_limit=max(in_flight_limit, 0))


def TFE_ExecutorIsAsync(executor: Executor) -> bool:
    return executor.asynchronous


TFE_ExecutorWaitForAllPendingNodes = Executor.wait
TFE_ExecutorClearError = Executor.clear_error
TFE_ContextAsyncWait = Context.wait


def TFE_ContextSetExecutorForThread(context: Context, executor: Executor) -> None:
    context.executor = executor


def TFE_ContextGetExecutorForThread(context: Context) -> Executor:
    return context.executor
