"""The sentences of alerts. Each is a pair: English, then Chinese."""

from typing import NamedTuple

Pair = tuple[str, str]
LANGUAGES = ("en", "zh")


class EventPhrases(NamedTuple):
    # "failure", "success", "order" or "other".
    tone: str
    title: Pair
    title_of_many: Pair
    sentence: Pair


# A burst lists them in this order. A delivery may be hours late, so each sentence says when.
EVENTS = {
    "concern.raised": EventPhrases(
        "failure",
        ("{subject}", "{subject}"),
        ("{count} concerns", "{count} 个问题"),
        ("{when}: {what}", "{when}：{what}"),
    ),
    "order.needs_person": EventPhrases(
        "order",
        ("an order needs checking", "有订单需要人工核对"),
        ("{count} orders need checking", "{count} 个订单需要人工核对"),
        (
            "An order for {subject} may exist, as of {when}. Check the shop, then resolve it in the console.",
            "{when}，{subject} 可能已经下单。请到商店核对，再到控制台处理。",
        ),
    ),
    "order.late_report": EventPhrases(
        "order",
        ("a device reported late", "设备迟报了结果"),
        ("{count} late reports", "{count} 条迟报的结果"),
        (
            "The device reported on {subject} at {when}, after it had been settled.",
            "{subject} 已处理完毕，但设备在 {when} 又报告了结果。",
        ),
    ),
    "run.failed": EventPhrases(
        "failure",
        ("{subject} failed", "{subject} 运行失败"),
        ("{count} tasks failed", "{count} 个任务运行失败"),
        ("{subject} {ending} at {when}.", "{subject} 于 {when} {ending}。"),
    ),
    "order.deadline": EventPhrases(
        "order",
        ("a review is about to expire", "有订单即将过审核期限"),
        ("{count} reviews are about to expire", "{count} 个订单即将过审核期限"),
        ("{subject} was still waiting for your decision at {when}.", "截至 {when}，{subject} 仍在等待审核。"),
    ),
    "order.waiting": EventPhrases(
        "order",
        ("an order waits", "有订单等待审核"),
        ("{count} orders wait for review", "{count} 个订单等待审核"),
        (
            "{subject} has waited for your decision in the console since {when}.",
            "{subject} 自 {when} 起等待你在控制台审核。",
        ),
    ),
    "order.failed": EventPhrases(
        "failure",
        ("an order failed", "下单失败"),
        ("{count} orders failed", "{count} 个订单下单失败"),
        ("{subject} failed at {when}. No order was made.", "{subject} 于 {when} 下单失败，没有产生订单。"),
    ),
    "order.no_match": EventPhrases(
        "order",
        ("a purchase found nothing", "没有找到商品"),
        ("{count} purchases found nothing", "{count} 项采购没有找到商品"),
        ("The device found nothing for {subject} at {when}.", "{when}，设备没有找到符合 {subject} 的商品。"),
    ),
    "subscription.waiting": EventPhrases(
        "other",
        ("an update of {subject} waits", "订阅 {subject} 有更新等待确认"),
        ("{count} subscriptions have updates", "{count} 个订阅有更新等待确认"),
        ("Subscription {subject} fetched an update at {when}.", "订阅 {subject} 于 {when} 拉取到更新。"),
    ),
    "run.recovered": EventPhrases(
        "success",
        ("{subject} recovered", "{subject} 已恢复"),
        ("{count} tasks recovered", "{count} 个任务已恢复"),
        ("{subject} succeeded again at {when}.", "{subject} 于 {when} 恢复正常。"),
    ),
    "concern.cleared": EventPhrases(
        "success",
        ("no longer: {subject}", "已解除：{subject}"),
        ("{count} concerns cleared", "{count} 个问题已解除"),
        ("Cleared at {when}: {what}", "已于 {when} 解除：{what}"),
    ),
    "test": EventPhrases(
        "other",
        ("test", "测试"),
        ("{count} tests", "{count} 次测试"),
        ("Alerts from edgeconsole on {host} arrive here.", "{host} 上 edgeconsole 的通知会发到这里。"),
    ),
}
OTHER_EVENT = EventPhrases(
    "other",
    ("{subject}", "{subject}"),
    ("{subject}", "{subject}"),
    ("The event {subject} happened at {when}.", "{when} 发生了事件 {subject}。"),
)

TIMED_OUT = ("timed out", "超时")
EXITED = ("failed with exit code {code}", "失败，退出码 {code}")
FAILED = ("failed ({reason})", "失败（{reason}）")
LOG_GONE = ("Its log is no longer kept.", "日志已不再保留。")
AND_MORE = ("and {count} more", "等另外 {count} 项")
SEPARATOR = (", ", "，")
SPAN = ("From {first} to {last}.", "时间：{first} 至 {last}。")
DEADLINE = ("Decide by {when}.", "请在 {when} 前决定。")
NOTE = ("The device says: {note}", "设备留言：{note}")
ORDER_REFERENCE = ("The shop's order number: {reference}", "商店订单号：{reference}")
PURCHASE = ("Purchase {id}", "采购编号 {id}")
UPDATE_SIZE = (
    "Files that change: {files}. Tasks that change: {tasks}.",
    "涉及 {files} 个文件、{tasks} 个任务。",
)
UPDATE_ADVICE = (
    "Nothing changes until you have read it and said yes: {command}",
    "查看并确认之后才会生效：{command}",
)
LOOK_AGAIN = ("Look at it again in the console.", "请到控制台重新核对。")

# Why a run failed. Any other word is shown as it is.
ERRORS = {
    "": ("no reason given", "原因不明"),
    "fail_on": ("it printed a failure text", "输出了表示失败的文字"),
    "file_not_found": ("file not found", "找不到文件"),
    "directory_not_found": ("directory not found", "找不到工作目录"),
    "user_not_found": ("user not found", "找不到用户"),
    "permission_denied": ("permission denied", "没有权限"),
    "not_executable": ("not executable", "文件无法执行"),
    "environment_too_large": ("environment too large", "环境变量过大"),
    "secret_unavailable": ("secret unavailable", "无法读取密钥"),
    "start_failed": ("start failed", "无法启动"),
    "interrupted": ("interrupted", "被中断"),
}

# By an order event's REASON or OUTCOME.
ORDER_DETAILS = {
    "offer_changed": (
        "The shop's offer changed after it was authorized. Nothing was ordered; choose again.",
        "授权后商店的报价变了。没有下单，请重新选择。",
    ),
    "silent": ("The device went silent while it was ordering.", "设备在下单过程中失去联系。"),
    "device": ("The device asked for a person.", "设备请求人工处理。"),
    "restored": ("A backup was restored meanwhile.", "期间恢复过备份。"),
    "device_revoked": ("The device's key was revoked.", "设备的密钥已被吊销。"),
    "ORDER_CREATED": ("It says that it made the order.", "设备称已经下单。"),
    "FAILED": ("It says that it made no order.", "设备称没有下单。"),
}

CONCERN_TITLES = {
    "server_stopped": ("the server is stopped", "服务已停止"),
    "overdue": ("a run is overdue", "任务逾期未启动"),
    "missed": ("runs were missed", "错过了计划的运行"),
    "clock_step": ("the clock jumped", "系统时间发生跳变"),
    "clock_behind": ("the clock is behind", "系统时间落后"),
    "stuck": ("a run is stuck", "任务卡住了"),
    "ceiling": ("too many runs at once", "同时运行的任务达到上限"),
    "database": ("the database cannot be used", "数据库无法使用"),
    "claims": ("starts cannot be recorded", "无法记录任务的启动"),
    "runtime": ("the runtime folder takes no writes", "运行目录无法写入"),
    "output_lost": ("output is being lost", "任务输出正在丢失"),
    "alerts_undelivered": ("alerts cannot be delivered", "通知发不出去"),
    "zone": ("a time zone cannot be loaded", "无法加载时区"),
    "runs_twice": ("cron runs a task too", "cron 也在运行某个任务"),
    "evidence_full": ("there is no room for screenshots", "截图无处存放"),
    "order_needs_person": ("an order needs checking", "有订单需要人工核对"),
}
# A concern brings its own sentences in English. These stand for what it stops and what to do.
CHINESE_CONCERN_ADVICE = {
    "server_stopped": "所有任务都不会运行。请启动 edgeconsole 服务。",
    "overdue": "到点的任务没有启动。请重启 edgeconsole 服务。",
    "missed": "有任务到点没有运行。如有需要，请手动运行。",
    "clock_step": "计划的运行可能被跳过或推迟。请检查时间同步。",
    "clock_behind": "任务可能不按时运行。请校准系统时间。",
    "stuck": "它挡住了自己后续的运行。请停止这次运行，并为任务设置超时。",
    "ceiling": "新的运行无法启动。请停止卡住的运行。",
    "database": "任务照常运行，但历史记录和修改暂时无法保存。请检查数据盘是否已满、只读或被锁定。",
    "claims": "为免重复运行，开机后十分钟内不启动定时任务。请检查数据盘。",
    "runtime": "运行结果和日志可能丢失。请为运行目录腾出空间。",
    "output_lost": "日志不完整。请为运行目录腾出空间。",
    "alerts_undelivered": "出了故障也可能收不到通知。请用 edgeconsole notify test 检查。",
    "zone": "使用该时区的任务无法按时运行。请安装时区数据，或改用其他时区。",
    "runs_twice": "它会运行两次。请注释掉该行，或停用此任务。",
    "evidence_full": "设备领不到新的采购。请检查磁盘，或结束一些采购。",
    "order_needs_person": "可能已经下单。请到商店核对，再到控制台处理。",
}
CHINESE_SEE_STATUS = "详情见 edgeconsole status。"
