"""The words of which headers are made, and what they mean together. To read a new header, add its word here."""

from dataclasses import dataclass

from ranpilot.drivetest.readers.columns import TableKind

WORDS = {
    # Times and places
    "time": "timestamp datetime time dayhour starttime hour localtime utctime utc epoch unixtime measuredat ts "
    "时间 时间戳 开始时间 zeit heure",
    "date": "date day 日期 datum",
    "longitude": "longitude lon long lng 经度",
    "latitude": "latitude lat 纬度",
    "gps": "gps positioning position location wgs84 vehicle moving 车",
    "speed": "speed velocity 速度",
    # Technologies and roles
    "lte": "lte 4g eutra eutran",
    "nr": "nr 5g nr5g 5gnr",
    "ss": "ss ssb sss",
    "csi": "csi csirs",
    "serving": "serving srv serv registered 服务小区 服务",
    "primary": "pcell pcc primary pscell spcell mcg scg 主小区",
    "secondary": "scell scc secondary 辅小区",
    "neighbor": "neighbor neighboring neighbors nbr neigh nb ncell detected monitored adjacent n 邻区 邻小区",
    "top": "top best strongest",
    "carrier": "carrier carriers cc",
    "port": "port branch",
    "down": "dl downlink download down pdsch 下行 下载",
    "up": "ul uplink upload up pusch 上行 上传",
    "rx": "rx",
    "tx": "tx transmit transmission 发射",
    # Layers, from what the user gets to what the air carries
    "application": "application app ftp http tcp ip iperf trafficstat net 应用层",
    "pdcp": "pdcp",
    "rlc": "rlc",
    "mac": "mac layer2 l2",
    "physical": "phy physical layer1 l1 物理层",
    # Measurements
    "rsrp": "rsrp brsrp 参考信号接收功率",
    "rsrq": "rsrq",
    "sinr": "sinr snr cinr rssinr rssnr 信噪比 信干噪比",
    "level": "level signal signalstrength signallevel rxlev rxlevel 电平 信号强度",
    "throughput": "throughput tput thp thput thr thrp goodput bitrate datarate 吞吐率 吞吐量 速率",
    "rate": "rate ratio 率",
    "test": "test speedtest",
    "payload": "payload payloadsize filesize",
    "ping": "ping rtt latency delay 时延",
    "timing_advance": "ta timingadvance",
    "rbs": "rb rbs prb prbs resourceblocks",
    "grants": "grant grants 调度次数",
    "cce": "cce",
    "pdcch": "pdcch",
    "fail": "fail failure",
    "success": "success allocationsuccess",
    "bler": "bler ibler blockerrorrate 误块率",
    "mcs": "mcs",
    "cqi": "cqi",
    "rank": "rank ri rankindicator layers mimolayers",
    # Identities
    "pci": "pci physicalcellid physicalcellidentity physicallayercellid physcellid phycellid 物理小区标识",
    "arfcn": "arfcn earfcn channelnumber 频点",
    "channel": "channel ch",
    "frequency": "freq frequency",
    "site": "gnodeb gnb enodeb enb node site 基站 站点",
    "cell": "cell 小区",
    "sector": "sector localcell 扇区",
    "cid": "cid",
    "eci": "eci ecellid ecgi cgi ci cellidentity cellidentification globalcellid longcellid rawcellid",
    "nci": "nci ncgi",
    "id": "id identity 标识 编号 号",
    "hex": "hex",
    "name": "name 名称 名",
    "technology": "rat tech technology radio networktype nettype networktech networkmode system act 制式 网络类型",
    "type": "type role status connectionstatus mode",
    "state": "state rrcstate",
    "device": "ue device handset terminal phone ms 终端",
    "subscriber": "imei imsi msisdn",
    "operator": "operator provider networkname plmn mccmnc 运营商",
    "mnc": "mnc",
    "event": "event eventname eventtype message messagetype messagename msg 事件 消息",
    # A cell's settings
    "bandwidth": "bandwidth bw 带宽",
    "azimuth": "azimuth azi azim 方位角 方向角",
    "direction": "dir direction bearing orientation",
    "tilt": "tilt downtilt dt 下倾角 倾角 下倾 俯仰角",
    "mechanical": "mechanical mech m 机械",
    "electrical": "electrical electric elect elec digital e 电子 电 内置",
    "ret": "ret edt",
    "mdt": "mdt",
    "total": "total totle sum 总",
    "height": "height hgt agl 挂高 站高 高度",
    "antenna": "antenna ant 天线",
    "beamwidth": "beamwidth antbw 波瓣宽度",
    "horizontal": "horizontal hor h 水平",
    "vertical": "vertical ver v 垂直",
    "scenario": "beamscenario",
    "pattern": "pattern msi",
    "power": "power pwr 功率",
    "reference": "rs crs reference referencesignal pbch pbchblock 参考信号",
    "max": "max maximum 最大",
    "min": "min minimum 最小",
    "a2": "a2",
    "a3": "a3",
    "a5": "a5",
    "threshold": "threshold thld thresh 门限",
    "offset": "offset 偏置",
    "hysteresis": "hysteresis hyst 迟滞",
    "handover": "ho handover intrafreq interfreq cov",
    "symbols": "symbols symbol occupiedsymbol",
    "list": "list cells relations",
    "locked": "locked lock frozen donottouch 锁定",
    # Counters
    "utilization": "utilization util usage load 利用率",
    "interference": "interference noise 干扰",
    "weak_coverage": "weakcoverage weakcoversge",
    "far": "ta1km",
    "users": "users user ues 用户数 连接数",
    "connected": "rrc connected active conn",
    "volume": "volume traffic 流量",
    "count": "count num number 数",
    # These change the meaning of a header into one that ranpilot does not use.
    "other": "rssi rscp ecno ecio pathloss std stdev dev variance var delta diff difference change gap error predicted "
    "pred forecast target previous prev last old new next source candidate lag wifi wlan gsm umts wcdma cdma evdo "
    "2g 3g residual retransmission retrans duration end setup interruption zone peak scheduled theoretical "
    "normalized scaled label class category quality distance accuracy altitude loss 残留",
    # These change nothing.
    "filler": "kpi rf info measurement measured meas set filtered smart mobile network avg average mean inst current "
    "beam data layer value index idx is home per slot wideband wb initial cw including0 celllevel environment strength "
    "local short used of the 平均",
}
"""Each concept with its spellings, best first, in lower case and with no punctuation."""


@dataclass(frozen=True)
class Meaning:
    """A column that a header stands for if it has all the needed concepts, and no other than those allowed."""

    column: str
    needs: str
    allows: str = ""
    takes_unknown_words: bool = False
    """Whether the needed concepts are so specific that a word outside the vocabulary is taken to change nothing."""
    is_guess: bool = False
    """Whether the header often means something else, so that values which do not fit raise no question."""


_WHOSE = "lte nr ss csi serving primary cell carrier device"
_OF_A_CELL = f"{_WHOSE} neighbor top reference port antenna rx tx down physical level"
_OF_A_LINK = "lte nr serving primary cell carrier device total physical mac top"
_OF_A_RATE = f"{_OF_A_LINK} application pdcp rlc users rate"
_OF_A_SITE = "lte nr site cell sector antenna"
_OF_THE_POWER = f"{_OF_A_SITE} tx reference ss total carrier down"


def _identities(allows: str) -> list[Meaning]:
    return [
        Meaning("site_id", "site id", allows),
        Meaning("site_id", "site", allows),
        Meaning("site_hex", "site hex", f"id {allows}"),
        Meaning("cell_id", "cell id", allows),
        Meaning("cell_id", "cid", allows, takes_unknown_words=True),
        Meaning("cell_id", "sector", f"id {allows}"),
        Meaning("eci", "eci", f"id {allows}"),
        Meaning("nci", "nci", f"id {allows}"),
    ]


_TIMES = [
    Meaning("time", "time", "date gps device event", takes_unknown_words=True),
    Meaning("date", "date", "gps event"),
]
_SIGHTINGS = [
    Meaning("pci", "pci", _OF_A_CELL, takes_unknown_words=True),
    *(Meaning("pci", f"neighbor {words}", _OF_A_CELL) for words in ("id", "cid", "eci")),
    Meaning("arfcn", "arfcn", f"{_OF_A_CELL} frequency channel", takes_unknown_words=True),
    Meaning("arfcn", "channel", f"{_OF_A_CELL} count", is_guess=True),
    Meaning("arfcn", "frequency", _OF_A_CELL, takes_unknown_words=True, is_guess=True),
    Meaning("rsrp_dbm", "rsrp", f"{_OF_A_CELL} power", takes_unknown_words=True),
    Meaning("rsrp_dbm", "level", _OF_A_CELL, is_guess=True),
]
_NAMES = [
    Meaning("name", "cell name", "lte nr"),
    Meaning("name", "name", "sector"),
    Meaning("name", "cell", "lte nr"),
]
MEANINGS: dict[TableKind, list[Meaning]] = {
    "drive": [
        *_TIMES,
        *(Meaning(name, name, "gps device", takes_unknown_words=True) for name in ("longitude", "latitude")),
        *_SIGHTINGS,
        *_identities(_WHOSE),
        Meaning("sinr_db", "sinr", _OF_A_CELL, takes_unknown_words=True),
        Meaning("rsrq_db", "rsrq", _OF_A_CELL, takes_unknown_words=True),
        Meaning("throughput_mbps", "throughput down", _OF_A_RATE, takes_unknown_words=True),
        Meaning("throughput_mbps", "throughput", f"{_OF_A_RATE} rx", takes_unknown_words=True),
        *(Meaning("throughput_mbps", f"down {word}", _OF_A_RATE) for word in ("rate", "speed", "")),
        Meaning("test_mbps", "test down", f"{_OF_A_RATE} throughput speed"),
        Meaning("uplink_mbps", "throughput up", _OF_A_RATE, takes_unknown_words=True),
        Meaning("uplink_mbps", "throughput tx", _OF_A_RATE),
        *(Meaning("uplink_mbps", f"up {word}", _OF_A_RATE) for word in ("rate", "speed", "")),
        Meaning("uplink_test_mbps", "test up", f"{_OF_A_RATE} throughput speed"),
        Meaning("payload_mb", "payload", "down"),
        Meaning("ping_ms", "ping", "time"),
        Meaning("speed_kmh", "speed", "gps device"),
        Meaning("bandwidth_mhz", "bandwidth", f"{_WHOSE} down channel"),
        Meaning("timing_advance", "timing_advance", _WHOSE),
        Meaning("rbs", "rbs", f"{_OF_A_LINK} down count"),
        Meaning("grants", "grants", f"{_OF_A_LINK} down count pdcch"),
        Meaning("cce_fail_rate", "cce fail", f"{_OF_A_LINK} down rate pdcch"),
        *(
            Meaning(name, name.removesuffix("_pct"), f"{_OF_A_LINK} down csi", takes_unknown_words=True)
            for name in ("bler_pct", "mcs", "cqi")
        ),
        Meaning("cqi", "cqi rank", f"{_OF_A_LINK} down"),
        Meaning("rank", "rank", f"{_OF_A_LINK} down count csi"),
        Meaning("technology", "technology", "serving neighbor cell type event"),
        Meaning("technology", "type", "cell", is_guess=True),
        *(Meaning("is_serving", word, "cell", is_guess=True) for word in ("serving", "primary")),
        Meaning("is_neighbor", "neighbor", "cell", is_guess=True),
        Meaning("cell_role", "type", "cell serving carrier", is_guess=True),
        Meaning("state", "state", "lte nr"),
        Meaning("device", "subscriber"),
        Meaning("device", "device", "id name"),
        Meaning("operator", "operator name"),
        Meaning("operator", "operator", "id"),
        Meaning("operator", "carrier name"),
        Meaning("operator", "mnc"),
    ],
    "cells": [
        *(Meaning(name, name, f"{_OF_A_SITE} gps", takes_unknown_words=True) for name in ("longitude", "latitude")),
        *_identities("lte nr"),
        *_NAMES,
        Meaning("site_name", "site name"),
        Meaning("technology", "technology", "type"),
        Meaning("pci", "pci", _OF_A_SITE, takes_unknown_words=True),
        Meaning("arfcn", "arfcn", f"{_OF_A_SITE} down ss carrier frequency channel", takes_unknown_words=True),
        Meaning("arfcn", "channel", f"{_OF_A_SITE} down count", is_guess=True),
        Meaning("arfcn", "frequency", f"{_OF_A_SITE} down ss", is_guess=True),
        Meaning("azimuth_deg", "azimuth", f"{_OF_A_SITE} mechanical", takes_unknown_words=True),
        Meaning("azimuth_deg", "direction", _OF_A_SITE),
        Meaning("digital_azimuth_deg", "azimuth electrical", _OF_A_SITE),
        Meaning("mechanical_tilt_deg", "tilt mechanical", f"{_OF_A_SITE} down", takes_unknown_words=True),
        Meaning("mechanical_tilt_deg", "mdt"),
        Meaning("digital_tilt_deg", "tilt electrical", f"{_OF_A_SITE} down", takes_unknown_words=True),
        Meaning("digital_tilt_deg", "ret", f"{_OF_A_SITE} tilt electrical"),
        Meaning("total_tilt_deg", "tilt total", f"{_OF_A_SITE} down"),
        Meaning("tilt_deg", "tilt", f"{_OF_A_SITE} down"),
        *(
            Meaning(f"{end}_electrical_tilt_deg", f"{end} {words}", "antenna down tilt")
            for end in ("min", "max")
            for words in ("tilt electrical", "ret")
        ),
        Meaning("beam_scenario", "scenario"),
        Meaning("horizontal_beamwidth_deg", "beamwidth", "antenna horizontal azimuth"),
        Meaning("horizontal_beamwidth_deg", "bandwidth horizontal", "antenna"),
        *(Meaning("vertical_beamwidth_deg", f"{word} vertical", "antenna") for word in ("beamwidth", "bandwidth")),
        Meaning("height_m", "height", _OF_A_SITE),
        Meaning("bandwidth_mhz", "bandwidth", "lte nr cell down channel carrier"),
        Meaning("power_dbm", "power reference", _OF_THE_POWER),
        Meaning("power_dbm", "power", _OF_THE_POWER),
        Meaning("max_power_dbm", "power max", _OF_THE_POWER),
        *(Meaning(f"{name}_threshold_dbm", f"{name} threshold", "handover rsrp event") for name in ("a2", "a5")),
        Meaning("a3_offset_db", "a3 offset", "handover event"),
        Meaning("a3_hysteresis_db", "a3 hysteresis", "handover event"),
        Meaning("a3_hysteresis_db", "hysteresis"),
        Meaning("pdcch_symbols", "pdcch symbols", "count"),
        Meaning("neighbors", "neighbor", "primary cell list pci"),
        Meaning("locked", "locked", "cell"),
        Meaning("antenna_id", "antenna id"),
        Meaning("antenna_pattern", "pattern", "antenna", takes_unknown_words=True),
    ],
    "signaling": [*_TIMES, Meaning("event", "event", "name type lte nr connected")],
    "traffic": [
        *_TIMES,
        *_identities("lte nr"),
        *_NAMES,
        Meaning("dl_prb_pct", "rbs utilization", "lte nr cell down rate", takes_unknown_words=True),
        Meaning("ul_interference_dbm", "interference up", "lte nr cell rbs"),
        Meaning("weak_coverage_ratio", "weak_coverage", "down rate"),
        Meaning("far_ratio", "far", "rate"),
        Meaning("cce_success_pct", "cce success", "down rate pdcch"),
        Meaning("users", "users", "lte nr cell connected count"),
        Meaning("users", "device connected", "lte nr cell count"),
        Meaning("users", "users max", "lte nr cell connected count"),
        Meaning("dl_volume_gb", "volume", "lte nr cell down total pdcp rlc mac"),
        Meaning("dl_volume_gb", "payload", "lte nr cell down total"),
        Meaning("user_throughput_mbps", "users throughput", "lte nr cell down"),
    ],
    "mr": _SIGHTINGS,
}
"""If a table has several headers for one column, an earlier meaning is preferred."""

PENALTIES = {
    "pdcp": 0.5,
    "rlc": 0.7,
    "mac": 0.9,
    "physical": 1.5,
    "primary": 2,
    "carrier": 1,
    "csi": 5,
    "port": 6,
    "antenna": 0.1,
    "rx": 3,
    "ss": -0.1,
    "total": -0.1,
}
"""How much a concept counts against a header.

All carriers beat one, and what the user gets beats what the air carried.
"""
