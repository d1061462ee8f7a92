"""The functions of Windows that `_winapi` lacks. They raise OSError."""

import sys

assert sys.platform == "win32"

import _winapi
import ctypes
from collections.abc import Callable
from ctypes import POINTER, byref, c_int64, c_size_t, c_uint64, sizeof
from ctypes.wintypes import BOOL, BOOLEAN, DWORD, HANDLE, LPVOID, LPWSTR, WORD
from functools import cache
from typing import Any

_kernel, _security = (ctypes.WinDLL(name, use_last_error=True) for name in ("kernel32", "advapi32"))
_TOKEN_QUERY, _TOKEN_USER = 8, 1
_SDDL_REVISION = 1
_PROFILE_FOLDER, _MAX_PATH = 0x28, 260
_SECONDS_FROM_1601_TO_1970 = 11644473600


def _function(library: ctypes.CDLL, name: str, *arguments: Any, gives: Any = BOOL) -> Callable[..., Any]:
    def check(result: Any, *_: object) -> Any:
        if not result:
            raise ctypes.WinError(ctypes.get_last_error())
        return result

    function = library[name]
    function.argtypes, function.restype, function.errcheck = arguments, gives, check
    return function


class JobLimits(ctypes.Structure):
    """JOBOBJECT_EXTENDED_LIMIT_INFORMATION"""

    KIND = 9
    _fields_ = (
        ("times", c_int64 * 2),
        ("flags", DWORD),
        ("working_set", c_size_t * 2),
        ("processes", DWORD),
        ("affinity", c_size_t),
        ("classes", DWORD * 2),
        ("io", c_uint64 * 6),
        ("memory", c_size_t * 4),
    )


class JobAccounts(ctypes.Structure):
    """JOBOBJECT_BASIC_ACCOUNTING_INFORMATION"""

    KIND = 1
    _fields_ = (("times", c_int64 * 4), ("faults", DWORD), ("total", DWORD), ("active", DWORD), ("ended", DWORD))


class Position(ctypes.Structure):
    """OVERLAPPED, as a place in a file."""

    _fields_ = (("internal", c_size_t * 2), ("low", DWORD), ("high", DWORD), ("event", HANDLE))


class Startup(ctypes.Structure):
    """STARTUPINFOEXW"""

    _fields_ = (
        ("size", DWORD),
        ("names", LPVOID * 3),
        ("window", DWORD * 7),
        ("flags", DWORD),
        ("show", WORD * 2),
        ("reserved", LPVOID),
        ("streams", HANDLE * 3),
        ("attributes", LPVOID),
    )


class CreatedProcess(ctypes.Structure):
    """PROCESS_INFORMATION"""

    _fields_ = (("process", HANDLE), ("thread", HANDLE), ("pid", DWORD), ("thread_id", DWORD))


class _Security(ctypes.Structure):
    """SECURITY_ATTRIBUTES"""

    _fields_ = (("size", DWORD), ("descriptor", LPVOID), ("is_inherited", BOOL))


WaitCallback = ctypes.WINFUNCTYPE(None, LPVOID, BOOLEAN)

create_event = _function(_kernel, "CreateEventW", LPVOID, BOOL, BOOL, LPWSTR, gives=HANDLE)
set_event = _function(_kernel, "SetEvent", HANDLE)
reset_event = _function(_kernel, "ResetEvent", HANDLE)
create_job = _function(_kernel, "CreateJobObjectW", LPVOID, LPWSTR, gives=HANDLE)
set_job = _function(_kernel, "SetInformationJobObject", HANDLE, DWORD, LPVOID, DWORD)
query_job = _function(_kernel, "QueryInformationJobObject", HANDLE, DWORD, LPVOID, DWORD, LPVOID)
terminate_job = _function(_kernel, "TerminateJobObject", HANDLE, DWORD)
create_process = _function(_kernel, "CreateProcessW", *[LPVOID] * 4, BOOL, DWORD, *[LPVOID] * 4)
start_attributes = _function(_kernel, "InitializeProcThreadAttributeList", LPVOID, DWORD, DWORD, LPVOID)
set_attribute = _function(
    _kernel, "UpdateProcThreadAttribute", LPVOID, DWORD, c_size_t, LPVOID, c_size_t, LPVOID, LPVOID
)
delete_attributes = _kernel["DeleteProcThreadAttributeList"]
lock_file = _function(_kernel, "LockFileEx", HANDLE, DWORD, DWORD, DWORD, DWORD, POINTER(Position))
unlock_file = _function(_kernel, "UnlockFileEx", HANDLE, DWORD, DWORD, DWORD, POINTER(Position))
register_wait = _function(_kernel, "RegisterWaitForSingleObject", LPVOID, HANDLE, WaitCallback, LPVOID, DWORD, DWORD)
unregister_wait = _function(_kernel, "UnregisterWaitEx", HANDLE, HANDLE)
cancel_io = _function(_kernel, "CancelIoEx", HANDLE, LPVOID)
disconnect_pipe = _function(_kernel, "DisconnectNamedPipe", HANDLE)
_counter = _function(_kernel, "QueryPerformanceCounter", LPVOID)
_frequency = _function(_kernel, "QueryPerformanceFrequency", LPVOID)
_open_token = _function(_security, "OpenProcessToken", HANDLE, DWORD, LPVOID)
_query_token = _function(_security, "GetTokenInformation", HANDLE, DWORD, LPVOID, DWORD, LPVOID)
_spell_id = _function(_security, "ConvertSidToStringSidW", LPVOID, LPVOID)
_parse_security = _function(
    _security, "ConvertStringSecurityDescriptorToSecurityDescriptorW", LPWSTR, DWORD, LPVOID, LPVOID
)


def seconds_since_boot() -> float:
    ticks, per_second = c_int64(), c_int64()
    _counter(byref(ticks))
    _frequency(byref(per_second))
    return ticks.value / per_second.value


def seconds_since_1970() -> float:
    ticks = c_int64()
    _kernel.GetSystemTimeAsFileTime(byref(ticks))
    return (ticks.value - _SECONDS_FROM_1601_TO_1970 * 10**7) / 10**7


def profile_folder() -> str | None:
    path = ctypes.create_unicode_buffer(_MAX_PATH)
    ctypes.WinDLL("shell32").SHGetFolderPathW(None, _PROFILE_FOLDER, None, 0, path)
    return path.value or None


def for_this_user_only() -> int:
    """The address of security attributes that let nobody else open an object. By default, everyone may read a pipe."""
    return ctypes.addressof(_private_security())


@cache
def _private_security() -> _Security:
    descriptor = LPVOID()
    _parse_security(f"D:P(A;;GA;;;{_user_id()})", _SDDL_REVISION, byref(descriptor), None)
    return _Security(sizeof(_Security), descriptor, False)


def _user_id() -> str | None:
    token, user, text = HANDLE(), (LPVOID * 32)(), LPWSTR()
    _open_token(_winapi.GetCurrentProcess(), _TOKEN_QUERY, byref(token))
    try:
        _query_token(token, _TOKEN_USER, user, sizeof(user), byref(DWORD()))
    finally:
        _winapi.CloseHandle(token.value or 0)
    _spell_id(user[0], byref(text))
    return text.value
